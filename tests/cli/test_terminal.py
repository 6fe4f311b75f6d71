"""What all reports do on a terminal, and the names that they print there."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cubectl.profile.model.names import KernelName, matches, named_by, short_names
from tests.profile.logs import write_log
from tests.support import RECORDINGS, ROOT

BEFORE, AFTER = (ROOT / "configs" / "demo" / name for name in ("before", "after"))
SMALL, HUGE = (80, 24), (300, 500)
REPORTS = {
    "Hot spot: ReduceKernel": ("summary", AFTER, "--group-by", "variant"),
    "Most work: MatmulEntry": ("work", RECORDINGS / "counted" / "burn", "--group-by", "shape"),
    "Hottest line: cubecl-core": ("lines", RECORDINGS / "cuda" / "burn-0.23-sampled"),
    "Verdict: slower": ("diff", BEFORE, AFTER),
}
LONG = "DynamicScalar | __Lhs | DynamicSize | __LhsSize | DynamicScalar | __Rhs"


@pytest.fixture(autouse=True)
def _plain(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")


@pytest.mark.parametrize("answer", REPORTS)
def test_a_report_starts_with_its_answer_and_fits_one_screen(cubectl, answer):
    shown = cubectl("profile", *REPORTS[answer], terminal=SMALL).stdout
    lines = shown.splitlines()
    assert lines[0].startswith(answer)
    assert len(lines) <= 24
    assert max(len(line) for line in lines if str(ROOT) not in line) <= 80
    assert "Left out: " in shown
    whole = cubectl("profile", *REPORTS[answer], "--all", terminal=HUGE).stdout
    assert (len(whole.splitlines()) > 24, "Left out: " in whole) == (True, False)


def test_a_pipe_gets_every_row_with_its_whole_name(cubectl):
    arguments = "profile", "summary", AFTER, "--group-by", "variant"
    piped = cubectl(*arguments).stdout
    assert all(kernel["name"] in piped for kernel in cubectl(*arguments, "--json").json["kernels"])
    assert cubectl(*arguments, "--all", terminal=(2000, 24)).stdout.split() == piped.split()


def test_what_is_left_out_is_counted(cubectl):
    arguments = "profile", "summary", AFTER, "--group-by", "variant"
    kernels = cubectl(*arguments, "--json").json["kernels"]
    shown = cubectl(*arguments, terminal=(120, 24)).stdout
    rest = kernels[len(re.findall(r"(?m)^ *\S+s +[\d.]+%", shown)) :]
    assert f"Left out: {len(rest)} kernels, with {sum(k['share'] for k in rest):.1%}" in shown
    assert "kernels, with" in cubectl(*arguments, "--top", 30, terminal=SMALL).stdout
    assert len(cubectl(*arguments, "--top", 30, terminal=SMALL).stdout.splitlines()) > 30


def test_names_are_not_markup_and_colour_can_be_refused(cubectl, monkeypatch):
    name = "Blur | [f32] | [/tmp/x] | :smile:"
    write_log(Path("run.log"), *[(name, 1000)] * 3)
    plain = cubectl("profile", "summary", "run.log", terminal=HUGE).stdout
    monkeypatch.delenv("NO_COLOR")
    monkeypatch.setenv("TERM", "xterm")
    coloured = cubectl("profile", "summary", "run.log", terminal=HUGE).stdout
    assert (plain.count(name), "\x1b" in plain, "\x1b[1m" in coloured) == (2, False, True)
    assert re.sub(r"\x1b\[\d+m", "", coloured).split() == plain.split()


def test_a_narrow_terminal_cuts_no_figure(cubectl):
    piped = cubectl("profile", "summary", AFTER).stdout
    narrow = cubectl("profile", "summary", AFTER, "--all", terminal=(30, 24)).stdout
    figures = re.compile(r"[\d.,]+(?:[nµm]?s|%)")
    assert figures.findall(narrow) == figures.findall(piped)


def test_a_pipe_does_not_load_rich():
    script = (
        "import sys; from cubectl.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    )
    command = [sys.executable, "-c", script, "profile", "summary", AFTER]
    assert "rich.console" not in subprocess.check_output(command, text=True).split()


def test_short_names_keep_what_tells_them_apart():
    endings = ["Simple | Cyclic", "Simple | Tilewise", "Double | Cyclic_0a1b2c3d"]
    names = [
        *(f"Matmul | {LONG} | {end}" for end in endings),
        f"Sum | {LONG} [8×1×1]",
        "Gelu | f32",
    ]
    assert [re.sub("~.{4}", "~", short) for short in short_names(names).values()] == [
        "Matmul…Simple…Cyclic~",
        "Matmul…Simple…Tilewise~",
        "Matmul…Double_0a1b2c3d",
        "Sum…~ [8×1×1]",
        "Gelu | f32",
    ]


_PIECES = st.lists(st.sampled_from(["Simple", "Double", "f32", "[u8; 4]", "a::B<T>", "()"]))
_NAMES = st.one_of(
    _PIECES.map(lambda pieces: " | ".join(["Matmul", LONG, *pieces])),
    _PIECES.map(lambda pieces: f"void at::native::foreach_kernel<{', '.join(pieces)}>(int, T*)"),
    _PIECES.map(lambda pieces: f"Blur | f32 {{a_long_name_of_an_argument: 1, b: {pieces}}}"),
    st.integers(0, 99).map(lambda n: f"sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize{n}x64"),
)


@given(st.lists(_NAMES, unique=True, max_size=8), st.integers(1, 8))
def test_a_short_name_means_one_kernel_whichever_were_shown(names, shown):
    for name, short in short_names(names[:shown]).items():
        assert [other for other in names if matches(other, short)] == [name]


def test_a_whole_name_is_not_also_the_start_of_another():
    names = [KernelName.parse(name) for name in ("CopyKernel_0a1b2c3d", "CopyKernelPack_1a1b2c3d")]
    assert named_by("CopyKernel", names) == [True, False]
    assert named_by("Copy", names) == [True, True]


@pytest.mark.parametrize(
    "command",
    [
        ("summary", AFTER),
        ("summary", AFTER, "--group-by", "variant"),
        ("summary", AFTER, "--group-by", "shape"),
        ("timeline", AFTER, "--step", 10),
        ("diff", BEFORE, AFTER, "--format", "markdown"),
    ],
    ids=["kernel", "variant", "shape", "timeline", "diff"],
)
def test_a_name_that_one_command_prints_every_other_takes(cubectl, command):
    printed = cubectl("profile", *command, terminal=HUGE).stdout.replace("\\", "")
    name = re.search(r"MatmulEntry…[^\s:,]+( \[[\d×]+\])?", printed)[0]
    rows = cubectl("profile", "summary", AFTER, "--match", name, "--json").json["kernels"]
    assert [row["name"].partition(" | ")[0] for row in rows] == ["MatmulEntry"]

    cut = cubectl("profile", "timeline", AFTER, "--step-at", name, "--json").json["steps"]
    assert (cut["source"], cut["count"]) == ("option", rows[0]["launches"])
    assert cubectl("explain", AFTER, "--what-if", f"{name}=2x").status == 0
    budget = {"kernel": name, "max_launches": rows[0]["launches"] // 5}
    for slack, status in ((0, 0), (-1, 1)):
        budgets = [budget | {"max_launches": budget["max_launches"] + slack}]
        Path("cubectl.yaml").write_text(json.dumps({"profile": {"budgets": budgets}}))
        assert cubectl("profile", "check", AFTER).status == status
