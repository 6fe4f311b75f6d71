"""Turns the definitions of one process into origins, each when it is first asked for."""

import re
from enum import IntFlag
from functools import cache
from typing import Any

from cubectl.profile.model.origins import Cause, Frame, Origin, Phase, Stack
from cubectl.profile.model.tensor_operations import Operation, TensorType
from cubectl.profile.readers.hooks.records import Kind, Records
from cubectl.profile.readers.hooks.stacks_file import Program


class _In(IntFlag):
    """The bits of `PHASES` in probes/rust/hooks/src/handling.rs."""

    BACKWARD, OPTIMIZER, ACCUMULATE, LOAD = 1, 2, 4, 8
    VALID_EPOCH, VALID_STEP, CHECKPOINT = 32, 64, 128


# `Float(F32, Matmul(MatmulOpIr { …`, or a bare name.
_VARIANT = re.compile(r'CustomOpIr \{ id: "([^"]*)|(\w+)\((?=\w+ \{)|^(\w+)$')
_TENSOR = re.compile(r"([^;\[]+)\[([\d, ]*)\]")
_HOUSEKEEPING = re.compile(r"burn_train::metric::|::Uninitialized::|::Initializer::")
_UPLOADING = re.compile(r"^burn_\w+::.*from_data$")
_PLUMBING = re.compile(r"burn_(?!nn::)|cubecl|cubek")
_INDEXED = ("Vec", "Array", "Tuple")


def parse_operation(text: str) -> Operation | None:
    head, *sides = text.split("\t")
    if len(sides) != 2 or not (variant := _VARIANT.search(head)):
        return None
    inputs, outputs = (
        tuple(
            TensorType(dtype, tuple(map(int, re.findall(r"\d{1,18}", sizes))))
            for dtype, sizes in _TENSOR.findall(side)
        )
        for side in sides
    )
    return Operation(variant[1] or variant[2] or variant[3] or "Custom", inputs, outputs)


def _path(text: str) -> list[tuple[str, str]]:
    """For each step down to a parameter, the holder's type and the name in it."""
    steps = (step.partition("=") for step in text.split("/") if step)
    return [(holder.rpartition(":")[2], name) for holder, _, name in steps]


def _field(path: list[tuple[str, str]]) -> str:
    parts = (f"[{name}]" if holder in _INDEXED else f".{name}" for holder, name in path)
    return "".join(parts).removeprefix(".")


class Causes:
    def __init__(self, records: Records, program: Program) -> None:
        self._records, self._program = records, program
        self._table = records.take(Kind.ORIGIN)
        self._rows = {number: row for row, number in enumerate(self._table["id"].tolist())}
        self._has_parameters = bool(self._table["parameter"].any())
        paths = (_path(records.text(Kind.PATH, key)) for key in records.named[Kind.PATH])
        self._module_types = {holder for path in paths for holder, _ in path} - {*_INDEXED}
        self._frames = [self._frame(*each) for each in program.frames]
        self.count = max([0, *self._rows, *records.named[Kind.MIX]]) + 1
        self._origins: dict[int, Origin | None] = {}
        self._stack = cache(self._resolved)
        self._usual_phase = cache(self._phase_by_stack)
        self._operation = cache(lambda text: parse_operation(records.text(Kind.TEXT, text)))

    def __call__(self, number: int) -> Cause:
        members = self._records.words(Kind.MIX, number) or [number]
        origins = [self._origin(member) for member in members]
        # A share of an unknown operation's time cannot be set apart, so all of it is unknown.
        return tuple(filter(None, origins)) if all(origins) else ()

    def _frame(
        self, function: str, file: str | None, line: int | None, is_own: bool, text: str | None
    ) -> Frame:
        """A module is a type that holds parameters, or has a method `forward`."""
        *_, owner, method = ["", "", *(p for p in function.split("::") if not p.startswith("{"))]
        is_plumbing = not is_own and _PLUMBING.match(function)
        has_forward = owner[:1].isupper() and method.startswith("forward") and not is_plumbing
        is_module = has_forward or (is_own and owner in self._module_types)
        return Frame(function, file, line, is_own, owner if is_module else None, text)

    def _resolved(self, number: int) -> Stack:
        addresses = self._records.words(Kind.STACK, number)
        known = self._program.addresses
        return tuple(self._frames[at] for address in addresses for at in known.get(address, ()))

    def _row(self, number: int) -> Any:
        return self._table[self._rows[number]] if number in self._rows else None

    def _origin(self, number: int) -> Origin | None:
        if number not in self._origins:
            self._origins[number] = None  # Damaged records may refer to themselves.
            if (row := self._row(number)) is not None:
                self._origins[number] = self._made(*row.item()[1:])
        return self._origins[number]

    def _made(
        self, stack: int, text: int, scopes: int, forward: int, outer: int, used: int, *_: int
    ) -> Origin:
        frames, operation = self._stack(stack), self._operation(text)
        is_validation = bool(scopes & (_In.VALID_EPOCH | _In.VALID_STEP))
        if cause := self._origin(forward):
            return Origin(cause.stack, "backward", operation, cause.fields, is_validation, frames)
        if sender := self._origin(outer):
            return Origin(frames + sender.stack, sender.phase, operation, (), sender.is_validation)
        phase = self._phase(scopes, stack, has_met_parameter=bool(used))
        return Origin(frames, phase, operation, self._fields(frames, used), is_validation)

    def _phase(self, scopes: int, stack: int, *, has_met_parameter: bool) -> Phase:
        if scopes & _In.OPTIMIZER:
            return "optimizer"
        if scopes & (_In.BACKWARD | _In.ACCUMULATE):
            return "backward"
        if scopes & _In.LOAD:
            return "data"
        phase = "other" if scopes & _In.CHECKPOINT else self._usual_phase(stack)
        is_in_model = has_met_parameter or any(frame.module for frame in self._stack(stack))
        # A thread that keeps away from the model's parameters is a loader of the user's own.
        return "data" if phase == "forward" and self._has_parameters and not is_in_model else phase

    def _phase_by_stack(self, stack: int) -> Phase:
        functions = [frame.function for frame in self._stack(stack)]
        if any(map(_HOUSEKEEPING.search, functions)):
            return "other"
        if any(map(_UPLOADING.search, functions)):
            return "data"
        return "forward" if "burn-tensor" in self._program.crates else "other"

    def _fields(self, stack: Stack, used: int) -> tuple[tuple[int, str], ...]:
        """A module's frame has the path of the parameter that was used last, if that use was in the
        same call of it: from the same callers, and not further down than the frame is now."""
        if (use := self._row(used)) is None:
            return ()
        path = _path(self._records.text(Kind.PATH, int(use["parameter"])))
        holders, depth, fields = [holder for holder, _ in path], 0, []
        pairs = zip(reversed(stack), reversed(self._stack(int(use["stack"]))), strict=False)
        for at, (frame, then) in enumerate(pairs):
            if frame.function != then.function:
                break
            if frame.module in holders[depth:] and (then.line or 0) <= (frame.line or 0):
                depth = holders.index(frame.module, depth)
                if depth:
                    fields.append((len(stack) - 1 - at, _field(path[:depth])))
            if frame != then:
                break
        return tuple(fields)
