"""Finds what would make rustc's device pass drop a kernel, which it does without a word."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from cubectl.documents import suggestion
from cubectl.manifest import model as m
from cubectl.manifest.kernels import Kernel, Manifest
from cubectl.manifest.literals import RELATIVE_ROOTS, is_component, is_identifier
from cubectl.manifest.patterns import NameIndex
from cubectl.manifest.spelling import abridged
from cubectl.units import counted

EMPTY_CAUSE = (
    "under RUSTFLAGS every crate writes the same file and the last one wins, so pass the flag "
    "with `cargo rustc -- -Zoffload=HostMetadata=FILE`; also check that host code launches a kernel"
)
_EXAMPLES = 3
# Looking for a near miss costs a pass over all functions, so only the first few get one.
_MAX_SUGGESTIONS = 10


@dataclass(frozen=True)
class Finding:
    """One reason to fail. `message` and `fix` are a line each."""

    code: Literal["empty", "wrong-crate", "missing", "unresolvable"]
    message: str
    fix: str


def check_manifest(
    manifest: Manifest, *, crate: str | None = None, require: Iterable[str] = ()
) -> tuple[Finding, ...]:
    """Nothing, if the manifest is sound.

    `crate` is the one that the device pass compiles. Each of `require` is a kernel's name, the
    path of its function, or a pattern with `*` and `?`.
    """
    findings = []
    if not manifest.kernels:
        findings.append(Finding("empty", "the manifest is empty: it lists no kernel", EMPTY_CAUSE))
    if crate is not None:
        crate = crate.replace("-", "_")  # As cargo names the crate of a package.
        findings += _wrong_crates(manifest, crate)
    findings += _missing(manifest, list(dict.fromkeys(require)))
    findings += _unresolvable(manifest)
    return tuple(findings)


def _one_line(name: str) -> str:
    name = abridged(name)
    return name if name.isprintable() else repr(name)


def _some(names: list[str], total: int) -> str:
    more = f" and {total - _EXAMPLES:,} more" if total > _EXAMPLES else ""
    return ", ".join(map(_one_line, names[:_EXAMPLES])) + more


def _wrong_crates(manifest: Manifest, crate: str) -> Iterator[Finding]:
    strangers: dict[str, list[str]] = defaultdict(list)
    for kernel in manifest.kernels:
        if kernel.crate != crate:
            strangers[kernel.crate].append(kernel.name)
    for other, names in strangers.items():
        yield Finding(
            "wrong-crate",
            f"rustc will drop {counted(len(names), 'kernel')} of crate {_one_line(other)} when it "
            f"compiles {_one_line(crate)}: {_some(names, len(names))}",
            "the device pass builds only the kernels of the crate it compiles: run it on the crate "
            "that defines them, or, if another crate overwrote the file under RUSTFLAGS, "
            "use `cargo rustc --`",
        )


def _missing(manifest: Manifest, require: list[str]) -> Iterator[Finding]:
    if not require:
        return
    index = NameIndex(manifest)
    for number, wanted in enumerate(name for name in require if not index.find(name)):
        message = f"required kernel {_one_line(wanted)} is missing"
        fix = (
            "the manifest is stale, or host code never launches this instance: "
            "run the HostMetadata pass again (touch a source file, or cargo skips it)"
        )
        if siblings := index.siblings(wanted):
            names = [index.suffixed_name(position) for position in siblings[:_EXAMPLES]]
            message += f"; the manifest has {_some(names, len(siblings))}"
        elif number < _MAX_SUGGESTIONS:
            functions = map(_one_line, index.functions)
            if hint := suggestion(abridged(wanted.partition("<")[0].rstrip(":")), functions):
                fix = f"{hint} Otherwise {fix}"
        yield Finding("missing", message, fix)


def _unresolvable(manifest: Manifest) -> Iterator[Finding]:
    # What resolves depends on which crate is local: that of the kernel.
    seen_types: dict[str, set[m.Ty]] = defaultdict(set)
    seen_items: set[tuple[m.DefId, str, bool]] = set()
    for kernel in manifest.kernels:
        for node in m.walk([kernel._instance], seen_types[kernel.crate]):
            item = getattr(node.definition if isinstance(node, m.Adt) else node, "id", None)
            is_kernel = isinstance(node, m.Instance)
            if item and (item, kernel.crate, is_kernel) not in seen_items:
                seen_items.add((item, kernel.crate, is_kernel))
                if finding := _finding_for(kernel, item, is_kernel):
                    yield finding


def _finding_for(kernel: Kernel, item: m.DefId, is_kernel: bool) -> Finding | None:
    fault = _malformed(item)
    if not fault and item.crate == kernel.crate:
        fault = _not_an_item(item)
    if not fault:
        return None
    subject = _one_line(kernel.name)
    if not is_kernel:
        subject = f"{_one_line(item.crate + item.path)} in {subject}"
    return Finding("unresolvable", f"rustc can never resolve {subject}: {fault[0]}", fault[1])


def _malformed(item: m.DefId) -> tuple[str, str] | None:
    by_hand = "the file was not written by rustc; correct it with `manifest dump` and `write`"
    if not is_identifier(item.crate) or item.crate in RELATIVE_ROOTS:
        problem = f"{abridged(item.crate)!r} is not the name of a crate"
        return problem, f"a crate's name has _ where its package has -; {by_hand}"
    first, *components = item.path.split("::")
    if first:
        return f"its path {abridged(item.path)!r} does not start with ::", by_hand
    for component in components:
        if component.startswith("r#") and not is_component(component):
            return "rustc stores raw identifiers without r#", by_hand
        if not is_component(component) or component in RELATIVE_ROOTS:
            return f"{abridged(component)!r} is not like name, name#1 or {{impl#0}}", by_hand
    return None


def _not_an_item(item: m.DefId) -> tuple[str, str] | None:
    """In the crate that it compiles, rustc looks up only items and their members."""
    last = item.path.rpartition("::")[2]
    if not last:
        return "the path names the crate root", "add the path of the function"
    if last.startswith("{"):
        what = last.strip("{").partition("#")[0]
        return (
            f"in the crate being compiled it finds only named items, and not this {what}",
            "use a named fn or struct in its place, or move it to a dependency",
        )
    return None
