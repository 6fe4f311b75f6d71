"""The user's own questions: what if these kernels, or all that this line does, were faster?"""

import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple, Self

import numpy as np

from cubectl.errors import InputError, NotFoundError
from cubectl.profile.advice.case import Case
from cubectl.profile.host.graph import Change
from cubectl.profile.model.names import named_by
from cubectl.profile.model.origins import Origin

_QUESTION = re.compile(r"\s*(.*\S)\s*=\s*(\d{1,9}(?:\.\d*)?|\.\d+)\s*[xX×]\s*")
_LINE = re.compile(r"(.+\.\w+):(\d{1,9})")


class Question(NamedTuple):
    target: str
    speed_up: float

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := _QUESTION.fullmatch(text)) or not float(found[2]):
            fix = "write GLOB=2x or FILE:LINE=2x, with a factor above 0"
            raise InputError(f"--what-if {text} is no question", fix=fix)
        return cls(found[1], float(found[2]))


def change_for(question: Question, case: Case) -> Change:
    assert case.graph
    if line := _LINE.fullmatch(question.target):
        return _of_a_line(PurePath(line[1]).parts, int(line[2]), question, case)
    trace = case.account.lane.whole
    wanted = named_by(question.target, trace.variants)
    launches = case.graph.excerpt.work["launch"]
    is_own = (launches >= 0) & np.array(wanted)[trace.variant_ids[launches]]
    if not is_own.any():
        fix = "`cubectl profile summary --per-step` lists the names"
        raise NotFoundError(f"no kernel of a steady step matches {question.target}", fix=fix)
    return Change(work=np.where(is_own, 1 / question.speed_up, 1.0))


def _of_a_line(file: Sequence[str], number: int, question: Question, case: Case) -> Change:
    def passes(origin: Origin) -> bool:
        places = filter(None, (frame.place for frame in origin.stack))
        return any(
            p.line == number and PurePath(p.file).parts[-len(file) :] == file for p in places
        )

    if not case.trace:
        raise InputError("a line needs origins", fix="record with `cubectl explain -- cargo run`")
    if not np.any(np.asarray(case.scaled(passes, 0).pieces) < 1) and not any(
        one.origin and passes(one.origin) for one in case.shares
    ):
        fix = "`cubectl profile layers --by line` lists the lines"
        raise NotFoundError(f"no work of a steady step comes from {question.target}", fix=fix)
    return case.scaled(passes, 1 / question.speed_up)._replace(lags=1.0, slots=1.0)
