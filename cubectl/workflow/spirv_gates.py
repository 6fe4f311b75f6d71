"""Applies the gates of the `spirv` section."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import floor
from typing import Literal

from cubectl.errors import InputError
from cubectl.settings import Settings
from cubectl.settings.sections.spirv import SpirvSettings
from cubectl.spirv import Module, lint_module, read_module
from cubectl.spirv.leaks import absolute_paths, embedded_texts
from cubectl.units import counted, format_size
from cubectl.workflow.spirv_modules import find_modules


@dataclass(frozen=True)
class GateResult:
    name: str
    passed: bool
    message: str
    fix: str | None
    """None when the gate passed."""


@dataclass(frozen=True)
class _Gate:
    name: str
    demand: str
    """What is true of the modules when the gate passes."""
    fault_of: Callable[[Module], str | None]
    fix: str
    is_for_shipped: bool = False


def declared_gates(settings: Settings) -> list[str]:
    return [gate.name for gate in _gates(settings.spirv)]


def check_spirv(settings: Settings, only: Sequence[str] | None = None) -> list[GateResult]:
    """One result per declared gate. A module that cannot be read fails its gates.

    Raises InputError when gates have no modules, or a pattern matches nothing.
    """
    section = settings.spirv
    gates = [gate for gate in _gates(section) if only is None or gate.name in only]
    groups: dict[tuple[str, ...], list[_Gate]] = {}
    for gate in gates:
        patterns = (section.shipped if gate.is_for_shipped else ()) or section.modules
        if not patterns:
            raise InputError(f"the gate {gate.name} has no modules", fix="set spirv.modules")
        groups.setdefault(patterns, []).append(gate)
    results = {r.name: r for patterns, group in groups.items() for r in _apply(group, patterns)}
    return [results[gate.name] for gate in gates]


def _apply(gates: list[_Gate], patterns: tuple[str, ...]) -> Iterator[GateResult]:
    paths = find_modules(patterns)
    failures: Counter[str] = Counter()
    first: dict[str, tuple[str, str | None]] = {}
    for path in paths:
        try:
            module = read_module(path)
            faults = [(gate.name, gate.fault_of(module), gate.fix) for gate in gates]
            found = {name: (f"{path}: {fault}", fix) for name, fault, fix in faults if fault}
        except InputError as error:
            found = {gate.name: (str(error), error.fix or gate.fix) for gate in gates}
        failures.update(found.keys())
        first = {**found, **first}
    modules = counted(len(paths), "module")
    for gate in gates:
        if gate.name in first:
            message, fix = first[gate.name]
            message = f"{failures[gate.name]:,} of {modules} failed; {message}"
            yield GateResult(gate.name, False, message, fix)
        else:
            yield GateResult(gate.name, True, f"{modules}: {gate.demand}", None)


def _gates(section: SpirvSettings) -> Iterator[_Gate]:
    if section.lint:
        demand = "no lint findings" if section.lint_strict else "no lint errors"
        fix = "see `cubectl spirv lint`; spirv.lint_ignore accepts a code that you cannot mend"
        yield _Gate("spirv.lint", demand, partial(_lint_fault, section), fix)
    least_shares: dict[Literal["line", "scope"], float | None] = {
        "line": section.min_line_coverage,
        "scope": section.min_scope_coverage,
    }
    for kind, least in least_shares.items():
        if least is not None:
            yield _Gate(
                f"spirv.min_{kind}_coverage",
                f"{kind} coverage is at least {_percent(least)}",
                partial(_coverage_fault, kind, least),
                "build with CUBECL_DEBUG=1; `cubectl spirv lint` shows where it is missing",
            )
    if section.max_instructions is not None:
        yield _Gate(
            "spirv.max_instructions",
            f"at most {counted(section.max_instructions, 'instruction')} each",
            partial(_instructions_fault, section.max_instructions),
            "see which function grew with `cubectl spirv size --base OLD`",
        )
    if section.max_size is not None:
        yield _Gate(
            "spirv.max_size",
            f"at most {format_size(section.max_size)} each",
            partial(_size_fault, section.max_size),
            "`cubectl spirv size` shows what is debug info; `cubectl spirv strip` removes it",
            is_for_shipped=True,
        )
    if section.no_absolute_paths:
        yield _Gate(
            "spirv.no_absolute_paths",
            "no absolute paths",
            lambda module: _listed("holds the path", absolute_paths(module)),
            "run `cubectl spirv remap OLD=NEW` or `cubectl spirv strip`",
            is_for_shipped=True,
        )
    if section.no_source_text:
        yield _Gate(
            "spirv.no_source_text",
            "no source text",
            lambda module: _listed("embeds the text of", embedded_texts(module)),
            "run `cubectl spirv strip`, with --text-only to keep the lines",
            is_for_shipped=True,
        )


def _lint_fault(section: SpirvSettings, module: Module) -> str | None:
    findings = [
        f"{finding.code} at {finding.offset:#x} ({finding.message})"
        for finding in lint_module(module)
        if finding.code not in section.lint_ignore
        and (section.lint_strict or finding.severity == "error")
    ]
    return _listed("has", findings)


def _coverage_fault(kind: Literal["line", "scope"], least: float, module: Module) -> str | None:
    share = module.coverage.line if kind == "line" else module.coverage.scope
    if share >= least:
        return None
    # Rounded down, so that a near miss does not read as a tie.
    return f"{kind} coverage is {_percent(floor(1000 * share) / 1000)}, below {_percent(least)}"


def _instructions_fault(most: int, module: Module) -> str | None:
    found = len(module.eligible)
    return f"has {counted(found, 'instruction')}, above {most:,}" if found > most else None


def _size_fault(most: int, module: Module) -> str | None:
    found = len(module.binary.data)
    return f"has {found:,} bytes, above {most:,}" if found > most else None


def _percent(share: float) -> str:
    return f"{100 * share:g}%"


def _listed(verb: str, items: Sequence[str]) -> str | None:
    if not items:
        return None
    return f"{verb} {items[0]}" + (f" and {len(items) - 1:,} more" if len(items) > 1 else "")
