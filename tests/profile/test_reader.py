import gzip
import re
from decimal import Decimal
from pathlib import Path

import pytest

from cubectl.profile.readers.text_log import chunks
from tests.profile.logs import summary_of, totals, trace
from tests.support import RECORDINGS

UNITS = {"ns": 1, "µs": 10**3, "ms": 10**6, "s": 10**9}
TIMED = sorted(path for path in RECORDINGS.glob("*/*.log") if path.name != "minimal.log")
MEDIUM = (RECORDINGS / "0.10" / "medium.log").read_bytes()
EVERYTHING = (RECORDINGS / "0.10" / "everything.log").read_bytes()


def name_of(path):
    return str(path.relative_to(RECORDINGS))


@pytest.mark.parametrize("path", TIMED, ids=name_of)
def test_sums_agree_with_cubecl_s_own_totals(cubectl, path):
    rows = re.findall(r"^\| Total +\| ([\d.]+)(\w+) +\| (\d+) ", path.read_text(), re.MULTILINE)
    result = cubectl("profile", "summary", path, "--json").json
    assert result["launches"] == sum(int(count) for _, _, count in rows) > 0
    assert result["total_ns"] == sum(Decimal(number) * UNITS[unit] for number, unit, _ in rows)


@pytest.mark.parametrize("path", TIMED, ids=name_of)
def test_our_table_is_cubecl_s_byte_for_byte(cubectl, path):
    intervals = re.findall(r"(.*?)(^\|⎺.*?⎯\| \n\n)", path.read_text(), re.DOTALL | re.MULTILINE)
    intervals = [(lines, table) for lines, table in intervals if "| 0ns " not in table]
    for lines, table in intervals:
        source = lines if re.search(r"^\| \d", lines, re.MULTILINE) else table
        assert (
            cubectl("profile", "summary", "-", "--format", "cubecl", stdin=source).stdout == table
        )
    assert len(intervals) >= 2


@pytest.mark.parametrize(
    ("name", "launches", "total_ns", "kernels"),
    [("filter-medium.log", 20, 1_677_037_693, 2), ("filter-full.log", 8, 591_746_839, 2)],
)
def test_logs_of_published_programs(shared_data, name, launches, total_ns, kernels):
    summary = summary_of((shared_data / "logs" / name).read_bytes())
    assert (summary.launches, summary.total_ns, len(summary.kernels)) == (
        launches,
        total_ns,
        kernels,
    )


def test_a_minimal_log_among_memory_reports(shared_data):
    summary = summary_of((shared_data / "logs" / "lightgbm-minimal-memory.log").read_bytes())
    assert (summary.launches, summary.total_ns) == (119, 0)


def prefixed(data):
    prefix = b"\x1b[90m[\x1b[0m2026-08-03T00:26:08Z \x1b[32mINFO\x1b[0m  cubecl::logger] "
    return re.sub(rb"(?m)^(?=\| \d|\|\xe2\x8e\xba|\[START)", lambda _: prefix, data)


CHANGES = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "gzip": gzip.compress,
    "prefixes": prefixed,
    "indented": lambda data: b"    " + data.replace(b"\n", b"\n    "),
    "blank lines": lambda data: data.replace(b"\n", b"\n\n"),
    "trimmed": lambda data: re.sub(rb" +\n", b"\n", data).rstrip(),
    "output": lambda data: re.sub(rb"(?m)^\| \d", rb"\0\377 loss | 3 |\nExecuting it\n\g<0>", data),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("path", TIMED, ids=name_of)
def test_a_log_as_it_reaches_people(path, change):
    assert totals(CHANGES[change](path.read_bytes())) == totals(path.read_bytes())


@pytest.mark.parametrize("path", TIMED, ids=name_of)
def test_chunk_boundaries_change_nothing(path, monkeypatch):
    whole = summary_of(path.read_bytes())
    for size in (211, 1000, 4096):
        monkeypatch.setattr(chunks, "CHUNK_SIZE", size)
        assert summary_of(path.read_bytes()) == whole


def test_appended_runs_add_up_and_each_has_its_warm_up():
    once, twice = summary_of(EVERYTHING), summary_of(EVERYTHING * 2)
    assert (twice.launches, twice.total_ns) == (2 * once.launches, 2 * once.total_ns)
    assert twice.kernels[0].warmup_launches == 2


def test_source_may_look_like_anything():
    source = trace(("Fake", 5)) + "[END_KERNEL_COMPILATION]\n" + trace(("Fake", 6))
    block = f"[START_KERNEL_COMPILATION]\nname: A\nsource:\n```cpp\n{source}```\n"
    assert totals(f"{block}[END_KERNEL_COMPILATION]\n\n{trace(('A', 7))}") == {"A": (1, 7)}


def test_names_durations_and_unmeasured_launches():
    text = (
        "| 1.5µs      | Gelu | f32_0a1b2c3d\n"
        "| not measured | Gelu | f32_99887766\n"
        "| 249.868295ms | Total\n"
        "| 9007199.254740993s | Long | (u8 | u16)\n"
    )
    expected = {"Gelu | f32": (2, 1500), "Total": (1, 249_868_295)}
    assert totals(text) == expected | {"Long | (u8 | u16)": (1, 2**53 + 1)}


def test_a_cut_line_invents_no_kernel():
    lines = MEDIUM.splitlines(keepends=True)
    whole = b"".join(lines[:40])
    for length in range(len(lines[40]) - 1):
        assert totals(whole + lines[40][:length]) == totals(whole)


def test_a_cut_archive_gives_what_it_holds():
    summary = summary_of(gzip.compress(MEDIUM * 200)[:-200])
    assert summary.launches > summary_of(MEDIUM).launches
    assert "cut short" in summary.notes[0]


def test_a_line_over_the_limit_is_skipped_and_reported():
    summary = summary_of(trace(("A", 1), ("B" * chunks.LINE_LIMIT, 2), ("A", 4)))
    assert (summary.launches, summary.total_ns) == (2, 5)
    assert "skipped 1 line(s) longer than 16 MiB" in summary.notes[0]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "it is empty"),
        (b"hello\n", "nothing that CubeCL writes"),
        (b"[Compiling kernel] A\n", "compiled but not timed"),
        (trace(("A", 1)).encode("utf-16"), "UTF-16"),
        (b"\x1f\x8b" + bytes(40), "damaged gzip"),
    ],
)
def test_no_timings_is_an_error_with_its_cause(cubectl, data, cause):
    Path("a.log").write_bytes(data)
    result = cubectl("profile", "summary", "a.log")
    assert (result.status, result.stdout) == (2, "")
    assert cause in result.stderr
    assert "fix: " in result.stderr
