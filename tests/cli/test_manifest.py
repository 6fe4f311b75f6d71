import json
import subprocess
from pathlib import Path

import jsonschema
import pytest
import yaml

from tests.manifest.samples import END, F32, file, join, kernel, of_type, point
from tests.support import CUBECTL, ROOT

SAMPLE = ROOT / "tests" / "manifest" / "version-1.manifest"
AXPY = file(kernel("::axpy", join("01", F32)))


@pytest.fixture
def write(cubectl):
    def run(name, *kernels):
        result = cubectl(
            "manifest", "write", "-", "-o", name, stdin=json.dumps({"kernels": kernels})
        )
        assert result.status == 0, result.stderr
        return name

    return run


def test_show(cubectl, write):
    write("m", "demo::kernel::<&[f32; 4], 256usize>", "demo::fill")
    assert cubectl("manifest", "show", "m").stdout == "demo::kernel::<&[f32; 4], 256>\ndemo::fill\n"
    listing = cubectl("manifest", "show", "m", "--json", "--match", "*kernel*").json
    assert listing["total"] == 2
    assert listing["kernels"] == [
        {
            "name": "demo::kernel::<&[f32; 4], 256>",
            "crate": "demo",
            "path": "::kernel",
            "args": ["&[f32; 4]", "256"],
        }
    ]
    assert cubectl("manifest", "show", "m", "--match", "nothing").status == 1


def test_an_empty_listing_names_its_cause(cubectl):
    result = cubectl("manifest", "show", "-", stdin=file())
    assert (result.status, result.stdout) == (0, "")
    assert "RUSTFLAGS" in result.stderr


def test_hex(cubectl, write):
    lines = cubectl("manifest", "show", write("m", "d::k::<f32, f32>"), "--hex").stdout.splitlines()
    assert lines[1] == "; kernel 1: d::k::<f32, f32>"
    assert lines[-3].split(None, 3) == ["00000f", "8c", "01", "shorthand: f32 at 0xc"]


def test_hex_shows_what_precedes_a_fault(cubectl):
    result = cubectl("manifest", "show", "-", "--hex", stdin=of_type("7f"))
    assert result.status == 2
    assert 'path: "::k"' in result.stdout
    assert "<stdin>: offset 0xf: unknown type tag 0x7f" in result.stderr


@pytest.mark.parametrize(
    "command",
    ["show m", "show m --hex", "show m --json", "dump m", "dump m --json", "check m", "diff m n"],
)
def test_control_codes_in_names_stay_text(cubectl, write, command):
    Path("m").write_bytes(file(kernel("::\x1b[2J\x9b", crate="\x07")))
    write("n", "demo::k")
    result = cubectl("manifest", *command.split())
    assert "2J" in result.stdout
    assert (result.stdout + result.stderr).replace("\n", "").isprintable()


@pytest.mark.parametrize("name", ["doc.yaml", "doc.json"])
def test_a_dump_fits_its_schema_and_gives_the_same_bytes(cubectl, name):
    assert cubectl("manifest", "dump", SAMPLE, "-o", name).stderr == ""
    document = (json.loads if "json" in name else yaml.safe_load)(Path(name).read_text())
    jsonschema.validate(document, json.loads((ROOT / "schemas/manifest.schema.json").read_text()))
    written = cubectl("manifest", "write", name, "-o", "m", "--json").json
    assert Path("m").read_bytes() == SAMPLE.read_bytes()
    assert (written["kernel_count"], written["size_bytes"]) == (23, SAMPLE.stat().st_size)


def test_dump_and_write_work_in_a_pipe(cubectl):
    dumped = cubectl("manifest", "dump", SAMPLE, "--json")
    assert dumped.json["version"] == 1
    command = [*CUBECTL, "manifest", "write", "-", "-o", "-"]
    done = subprocess.run(command, input=dumped.stdout.encode(), capture_output=True, check=True)
    assert done.stdout == SAMPLE.read_bytes()


def test_dump_says_when_the_bytes_would_differ(cubectl):
    result = cubectl("manifest", "dump", "-", stdin=of_type("16 02", F32, F32))
    assert "demo::k::<(f32, f32)>" in result.stdout
    assert "other bytes" in result.stderr


def test_a_failed_write_points_at_the_column_and_keeps_the_old_file(cubectl):
    Path("m").write_bytes(AXPY)
    Path("doc.yaml").write_text("kernels:\n- demo::fill\n- demo::tile::<256>\n")
    result = cubectl("manifest", "write", "doc.yaml", "-o", "m")
    assert result.status == 2
    assert result.stderr.splitlines()[:3] == [
        "error: doc.yaml:3: column 14: 256 needs a type, because rustc stores one with each const",
        "  demo::tile::<256>",
        "               ^",
    ]
    assert Path("m").read_bytes() == AXPY


def test_types_from(cubectl):
    Path("other").write_bytes(of_type(point()))
    arguments = ["manifest", "write", "-", "-o", "m"]
    document = "kernels: ['demo::k::<[demo::Point]>']"
    assert cubectl(*arguments, stdin=document).status == 2
    assert cubectl(*arguments, "--types-from", "other", stdin=document).status == 0
    assert Path("m").read_bytes() == of_type("0a", point())


def test_diff(cubectl, write):
    write("a", "d::x", "d::y")
    write("b", "d::y", "d::x", "d::x")
    write("c", "d::y", "d::z::<u8>")
    assert cubectl("manifest", "diff", "a", "b").status == 0
    result = cubectl("manifest", "diff", "a", "c")
    assert (result.status, result.stdout) == (1, "- d::x\n+ d::z::<u8>\n")
    found = cubectl("manifest", "diff", "a", "c", "--json").json
    assert (found["same"], found["removed"], found["common"]) == (False, ["d::x"], 1)


def test_merge(cubectl, write):
    write("a", "demo::other", "demo::axpy::<f64>")
    write("b", "demo::axpy::<f32>", "demo::other")
    arguments = ["manifest", "merge", "a", "b", "-o", "a"]
    assert cubectl(*arguments, "--match", "none").status == 2
    merged = cubectl(*arguments, "--match", "*axpy*", "--exclude", "*f64*", "--json").json
    assert (merged["kernel_count"], merged["duplicates"], merged["filtered_out"]) == (1, 1, 2)
    assert Path("a").read_bytes() == AXPY


def test_merge_warns_of_one_name_with_two_definitions(cubectl):
    for field in "yz":
        Path(field).write_bytes(of_type(point(last_field=field)))
    assert "may be stale" in cubectl("manifest", "merge", "y", "z", "-o", "m").stderr


def test_check_reports_every_finding(cubectl, write):
    write("m", "dep::k")
    arguments = ["manifest", "check", "m", "--crate", "demo", "--require", "demo::fill"]
    result = cubectl(*arguments)
    assert (result.status, result.stdout.count("FAIL"), result.stdout.count("fix:")) == (1, 2, 2)
    findings = cubectl(*arguments, "--json").json["findings"]
    assert [finding["code"] for finding in findings] == ["wrong-crate", "missing"]
    assert "crate was not checked" in cubectl("manifest", "check", "m").stderr


def test_every_command_works_bare_with_a_config(cubectl, monkeypatch):
    Path("old").write_bytes(AXPY)
    Path("cubectl.yaml").write_text(
        "manifest:\n  path: target/m\n  crate: demo\n  kernels: demo::axpy::<f32>\n"
        "  require: [demo::axpy]\n  baseline: old\n  inputs: [old, target/m]\n  types_from: old\n"
    )
    Path("src").mkdir()
    monkeypatch.chdir("src")
    for command in ("write", "show", "dump", "diff", "merge", "check"):
        result = cubectl("manifest", command)
        assert result.status == 0, result.stderr
    assert Path("../target/m").read_bytes() == AXPY


def test_write_falls_back_on_the_required_kernels(cubectl):
    Path("cubectl.yaml").write_text("manifest:\n  require: ['demo::axpy::<f32>']\n")
    assert cubectl("manifest", "write", "-o", "m").status == 0
    assert Path("m").read_bytes() == AXPY
    Path("cubectl.yaml").write_text("manifest:\n  require: ['demo::*']\n")
    assert "cubectl.yaml:2: column 7" in cubectl("manifest", "write", "-o", "m").stderr


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("show", "manifest.path"),
        ("show absent", "absent"),
        ("show bad --hex --json", "--hex"),
        ("check bad", "offset 0x0"),
        ("diff bad", "name B"),
        ("merge -o m", "manifest.inputs"),
        ("write -o m", "manifest.kernels"),
        ("write doc.yaml", "-o FILE"),
        ("write doc.yaml -o - --json", "stdout"),
    ],
)
def test_bad_usage_and_input_are_status_2(cubectl, command, words):
    Path("bad").write_bytes(END)
    result = cubectl("manifest", *command.split())
    assert result.status == 2
    assert words in result.stderr
