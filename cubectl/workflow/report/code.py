"""What a kernel's section says of its code: variants, generated source and Rust lines."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from cubectl.errors import CubectlError
from cubectl.profile.lines.model import LineProfile, Weight
from cubectl.profile.model.names import HASH_SUFFIX, KernelName
from cubectl.profile.model.rust_debug import one_line
from cubectl.profile.readers.text_log.compilations import Compilation, CompiledKernel
from cubectl.spirv import read_module
from cubectl.spirv.annotation import TextFinder
from cubectl.workflow.report.joining import Dump, Joined, join
from cubectl.workflow.report.listings import (
    Allowance,
    Listing,
    clipped,
    measured_listing,
    opening_of,
    static_listing,
)

_LONGEST_ARGUMENTS = 400
_MARKUP_OF_A_VARIANT = 200
_HOW_TO_GET_LINES = "`cubectl run --count` on Vulkan or `cubectl run --sample` on CUDA"
_REBUILDS = "Up to CubeCL 0.10 that rebuilds the program with line info, and 0.11 has none."


@dataclass(frozen=True)
class Compiled:
    name: str | None
    """From CubeCL 0.11 on."""
    cube_dim: str
    arguments: str
    """Of several variants, those in which they differ."""
    language: str | None
    instructions: int | None
    is_shown: bool
    """Its generated source is the one on the page."""


@dataclass(frozen=True)
class Code:
    compiled: tuple[Compiled, ...]
    compiled_left_out: int
    generated: str | None
    generated_lines_left_out: int
    listing: Listing | None
    gaps: tuple[str, ...]
    """What could not be joined or found, and why."""


@dataclass(frozen=True)
class CodeFinder:
    compiled: Sequence[CompiledKernel]
    dumps: Sequence[Dump]
    lines: LineProfile | None
    find_texts: TextFinder

    def codes(self, rows: Sequence[str], row_of: Callable[[KernelName], str]) -> dict[str, Code]:
        """Earlier rows get more of the page."""
        kernels = {row: HASH_SUFFIX.sub("", row) for row in rows}
        joined = join(list(dict.fromkeys(kernels.values())), self.compiled, self.dumps)
        weights: dict[str, list[Weight]] = defaultdict(list)
        for weight in (w for run in self.lines.runs for w in run) if self.lines else ():
            for row in {weight.kernel.kernel, row_of(weight.kernel)}:
                weights[row].append(weight)
        rust, generated = Allowance(1_500_000, len(rows)), Allowance(1_000_000, len(rows))
        codes = {}
        for row, kernel in kernels.items():
            rust.next_taker()
            generated.next_taker()
            own = joined[kernel] if row == kernel else joined[kernel].of_hash(row[len(kernel) :])
            codes[row] = self._code(own, weights[row], rust, generated)
        return codes

    def _code(
        self, joined: Joined, weights: Sequence[Weight], rust: Allowance, generated: Allowance
    ) -> Code:
        """Of several variants, the largest that has a dump is shown, or else the last."""
        dump = max(joined.dumps, key=lambda dump: dump.instructions, default=None)
        with_source = [one for one, _ in joined.variants if one.source is not None]
        shown = next((one for one, its in joined.variants if dump and its is dump), None)
        shown = shown or (with_source[-1] if with_source else None)
        compiled = tuple(_compiled(joined, shown, generated))
        source, left_out = None, 0
        if shown and shown.source is not None:
            source, left_out = opening_of(shown.source, generated)
        listing: Listing | None
        gaps: list[str]
        if self.lines and any(weight.stack for weight in weights):
            listing, gaps = measured_listing(self.lines, weights, rust), []
        else:
            listing, gaps = self._static(dump, joined, shown, rust)
        if listing and not all(file.has_text for file in listing.files):
            gaps.append("Some source text is not embedded and was not found; set `source.root`.")
        if not with_source:
            gaps.append(
                "No generated source: the compilation log was off or brief, or the kernel came "
                "from a cache. With `--timer gpu`, `--warmup-runs 1` records it."
            )
        others = len(joined.variants) - len(compiled)
        return Code(compiled, others, source, left_out, listing, tuple(gaps))

    def _static(
        self, dump: Dump | None, joined: Joined, shown: Compilation | None, allowance: Allowance
    ) -> tuple[Listing | None, list[str]]:
        if dump is None:
            return None, [f"No Rust lines: {self._why_no_dump(shown)}"]
        module = read_module(dump.path)
        if not module.has_locations:
            cause = "its module was built without line info. `cubectl doctor` tells why."
            return None, [f"No Rust lines: {cause}"]
        try:
            listing = static_listing(module, self.find_texts, allowance)
        except (CubectlError, OSError) as error:
            return None, [f"No Rust lines: {error}"]
        by_name = "The module was matched by name alone, and may be of another build."
        return listing, [by_name] if joined.namesakes else []

    def _why_no_dump(self, shown: Compilation | None) -> str:
        if self.lines:
            return "none was measured in this kernel."
        if shown and shown.language in ("wgsl", "msl"):
            return f"it was compiled to {shown.language}, which carries none."
        if self.dumps:
            return "no SPIR-V dump matches this kernel."
        return f"record with {_HOW_TO_GET_LINES}. {_REBUILDS}"


def _compiled(
    joined: Joined, shown: Compilation | None, allowance: Allowance
) -> Iterator[Compiled]:
    identities = [one.identity for one, _ in joined.variants]
    keys = {key for identity in identities for key in identity} - {"cube_dim"}
    varying = {key for key in keys if len({identity.get(key) for identity in identities}) > 1}
    for variant, dump in sorted(joined.variants, key=lambda pair: pair[0] is not shown):
        differing = {key: value for key, value in variant.identity.items() if key in varying}
        arguments = clipped(one_line(differing or dict(variant.arguments)), _LONGEST_ARGUMENTS)
        if not allowance.take(arguments, _MARKUP_OF_A_VARIANT):
            return
        size = variant.identity.get("cube_dim", "–")
        instructions = dump.instructions if dump else None
        yield Compiled(
            variant.variant, size, arguments, variant.language, instructions, variant is shown
        )
