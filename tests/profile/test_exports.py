import csv
import io
import json
import re
import sys
from pathlib import Path

import pytest
from pyarrow import csv as arrow_csv
from pyarrow import parquet

from tests.profile.logs import write_log
from tests.support import DEV_CACHE, RECORDINGS

LOG = RECORDINGS / "0.10" / "everything.log"


@pytest.fixture
def summary(cubectl):
    return cubectl("profile", "summary", LOG, "--json").json


def export(cubectl, kind, *flags, log=LOG):
    return cubectl("profile", "export", log, "--format", kind, *flags)


def test_a_trace_lays_launches_end_to_end(cubectl, summary):
    result = export(cubectl, "trace")
    trace = json.loads(result.stdout)
    events = [event for event in trace["traceEvents"] if event["ph"] == "X"]
    clock = 0
    for event in events:
        assert round(1000 * event["ts"]) == clock
        clock += round(1000 * event["dur"])
    assert (len(events), clock) == (summary["launches"], summary["total_ns"])
    assert "end to end" in trace["otherData"]["note"]


def test_folded_stacks(cubectl):
    log = write_log("a.log", ("A | [u8; 4]", 100), ("A | [u8; 4]", 7))
    expected = "A;A | [u8, 4] 7\n[warm-up];A;A | [u8, 4] 100\n"
    assert export(cubectl, "folded", log=log).stdout == expected


def test_go_s_pprof_reads_the_profile(cubectl, summary, oracle, monkeypatch):
    monkeypatch.setenv("GOCACHE", str(DEV_CACHE / "go"))  # Go builds the tool on first use.
    export(cubectl, "pprof", "-o", "k.pb.gz")
    top = oracle("go", "tool", "pprof", "-top", "-unit=ns", "k.pb.gz")
    flat = {name: int(ns) for ns, name in re.findall(r"(?m)^ *(\d+)ns(?: +\S+){4} +(.+)", top)}
    assert flat == {kernel["name"]: kernel["total_ns"] for kernel in summary["kernels"]}


def test_csv_and_parquet_have_a_row_a_launch(cubectl, summary):
    rows = list(csv.DictReader(io.StringIO(export(cubectl, "csv").stdout)))
    export(cubectl, "parquet", "-o", "a.parquet")
    table = parquet.read_table("a.parquet").to_pylist()
    assert [int(row["duration_ns"]) for row in rows] == [row["duration_ns"] for row in table]
    assert len(table) == summary["launches"]
    assert sum(row["duration_ns"] for row in table if row["warmup"]) == summary["warmup_ns"]
    formula = export(cubectl, "csv", log=write_log("a.log", ("=1+1", 1))).stdout
    assert next(csv.DictReader(io.StringIO(formula)))["name"] == "'=1+1"


def test_csv_of_a_trace_is_what_arrow_reads_from_parquet(cubectl):
    run = RECORDINGS / "cuda" / "burn"
    for kind in ("csv", "parquet"):
        export(cubectl, kind, "-o", kind, log=run)
    table = parquet.read_table("parquet")
    options = arrow_csv.ConvertOptions(column_types=table.schema, strings_can_be_null=True)
    assert arrow_csv.read_csv("csv", convert_options=options).equals(table)
    assert table["grid_x"].null_count == 0


def test_only_parquet_needs_pyarrow(cubectl, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert export(cubectl, "csv").status == 0
    refused = export(cubectl, "parquet", "-o", "a.parquet")
    assert (refused.status, "pip install pyarrow" in refused.stderr) == (2, True)
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(("kind", "log"), [("csv", "0.5/basic.log"), ("pprof", "0.10/minimal.log")])
def test_a_log_that_cannot_give_it_leaves_the_output_alone(cubectl, kind, log):
    Path("out").write_text("mine")
    assert export(cubectl, kind, "-o", "out", log=RECORDINGS / log).status == 2
    assert [path.read_text() for path in Path().iterdir()] == ["mine"]


def test_a_log_is_not_overwritten_by_its_export(cubectl):
    log = write_log("a.log", ("A", 1))
    assert export(cubectl, "csv", "-o", log, log=log).status == 2
