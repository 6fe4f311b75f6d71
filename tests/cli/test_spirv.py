import csv
import hashlib
import json
import re
import shutil
from pathlib import Path

import jsonschema
import pytest
import yaml

from cubectl import spirv
from tests.spirv.support import DATA, kernel, recorded, stacks, tool, validation_error
from tests.support import ROOT

APP = ROOT / "tests" / "cubecl_app"
WRITERS = [["dump"], ["emit"], ["strip"], ["remap", "src=x"], ["extract"]]


def write(name, data):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data if isinstance(data, bytes) else data.encode())


@pytest.fixture(autouse=True)
def _modules(_isolated):
    module = spirv.parse_module(kernel())
    write("k.spv", kernel())
    write("bare.spv", spirv.strip(module))
    write("lines.spv", spirv.strip_text(module))


def test_inspect_one_module(cubectl):
    result = cubectl("spirv", "inspect", "k.spv", "--json").json
    text = spirv.read_sources(Path("k.spv"))[0].text
    assert text.startswith(b"fn scale")
    assert result["sources"][0]["path"] == "src/kernel.rs"
    assert result["sources"][0]["md5"] == hashlib.md5(text).hexdigest()
    assert [function["name"] for function in result["functions"]] == ["scale", "twice", "add"]
    assert (result["coverage"]["line"], result["coverage"]["scope"]) == (1, 1)
    assert cubectl("spirv", "inspect", "lines.spv", "--json").json["sources"][0]["md5"] is None
    assert "scale_f32 (GLCompute)" in cubectl("spirv", "inspect", "-", stdin=kernel()).stdout


def test_a_bad_module_does_not_hide_the_others(cubectl):
    write("deep/broken.spv", kernel()[:-6])
    result = cubectl("spirv", "inspect", ".", "--json")
    assert result.status == 2
    assert "deep/broken.spv: offset 0x" in result.stderr
    assert [module["path"] for module in result.json["modules"]] == [
        "bare.spv",
        "k.spv",
        "lines.spv",
    ]
    assert result.json["coverage"]["line"] == pytest.approx(2 / 3)
    assert "3 modules: line 66.6%" in cubectl("spirv", "inspect", "*.spv").stdout


def test_without_debug_info(cubectl):
    inspected = cubectl("spirv", "inspect", "bare.spv")
    assert (inspected.status, "CUBECL_DEBUG=1" in inspected.stderr) == (0, True)
    assert cubectl("spirv", "strip", "bare.spv", "-o", "a.spv").status == 0
    assert cubectl("spirv", "dump", "bare.spv", "-o", "m.yaml").status == 0
    assert cubectl("spirv", "emit", "bare.spv", "--map", "m.yaml", "-o", "b.spv").status == 0
    assert Path("a.spv").read_bytes() == Path("b.spv").read_bytes() == Path("bare.spv").read_bytes()
    for command in (["annotate"], ["locate", "%20"], ["extract", "-o", "out"]):
        result = cubectl("spirv", command[0], "bare.spv", *command[1:])
        assert (result.status, "CUBECL_DEBUG=1" in result.stderr) == (1, True)


@pytest.mark.parametrize("pattern", ["missing.spv", "*.nothing", "empty"])
def test_no_module_is_an_error(cubectl, pattern):
    Path("empty").mkdir()
    result = cubectl("spirv", "lint", pattern)
    assert (result.status, result.stdout, pattern in result.stderr) == (2, "", True)


def test_locate_by_id_name_and_offset(cubectl):
    text = tool("spirv-dis", "--raw-id", "--offsets", "k.spv").decode()
    offset = re.search(r"%20 = .*; (0x\w+)", text)[1]
    targets = ["%20", "%sum", offset, int(offset, 16) + 4]
    locations = cubectl("spirv", "locate", "k.spv", *targets, "--json").json["locations"]
    assert [location["frames"] for location in locations] == 4 * [
        [
            {"function": "add", "path": "src/math.rs", "line": 2, "column": 5},
            {"function": "twice", "path": "src/math.rs", "line": 5, "column": None},
            {"function": "scale", "path": "src/kernel.rs", "line": 2, "column": None},
        ]
    ]
    assert "inlined into twice at src/math.rs:5\n      add(x, x) - 0" in (
        cubectl("spirv", "locate", "k.spv", "%20").stdout
    )


def test_locate_takes_a_name_as_spirv_dis_spells_it(cubectl):
    write("named.spv", kernel(('"sum"', '"binding(4)"')))
    assert b"%binding_4_ = OpIAdd" in tool("spirv-dis", "named.spv")
    assert "%20 = OpIAdd" in cubectl("spirv", "locate", "named.spv", "%binding_4_").stdout


@pytest.mark.parametrize(
    ("target", "status"), [("%1", 0), ("%24", 1), ("%999", 2), ("0x99999", 2), ("4", 2), ("x", 2)]
)
def test_locate_status(cubectl, target, status):
    assert cubectl("spirv", "locate", "k.spv", target).status == status


def test_annotate(cubectl):
    lines = cubectl("spirv", "annotate", "k.spv", "-i", "--match", "math.rs", "-C0").stdout
    assert "   1     1     2      a + b\n" in lines
    assert re.search(r"\| 0x\w+: %20 = OpIAdd", lines)
    assert "kernel.rs" not in lines
    assert "fn add" not in lines
    assert "not time" in lines
    first = cubectl("spirv", "annotate", "k.spv", "--json").json["files"][0]
    counts = [(line["self"], line["inclusive"]) for line in first["lines"]]
    assert counts == [(0, 0), (0, 2), (4, 4), (2, 2), (1, 1), (0, 0)]
    assert cubectl("spirv", "annotate", "k.spv", "--match", "none").status == 1


def test_sources_that_are_not_embedded_are_resolved(cubectl, monkeypatch):
    dump = recorded("0.5", "gelu")[0]
    assert "no text for src/math.rs" in cubectl("spirv", "annotate", dump).stderr
    result = cubectl("spirv", "annotate", dump, "--source-root", APP)
    assert re.search(r"1 +1 +7 +x \* x", result.stdout)
    assert "wrong call lines" in result.stderr

    monkeypatch.setenv("CUBECL_SOURCE_ROOT", str(APP))
    located = cubectl("spirv", "locate", dump, "%cube", "--json").json["locations"][0]
    assert "let cube =" in located["source_lines"][0]
    assert "read from disk to embed: src/" in cubectl("spirv", "emit", dump, "-o", "out.spv").stderr
    assert validation_error(Path("out.spv").read_bytes()) is None
    assert {s.path: s.text for s in spirv.read_sources(Path("out.spv"))} == {
        path: (APP / path).read_bytes() for path in ("src/kernels.rs", "src/math.rs")
    }
    cubectl("spirv", "emit", dump, "--no-text", "-o", "out.spv")
    assert b"x * x" not in Path("out.spv").read_bytes()


def test_embedded_text_wins_and_a_shortened_file_is_noticed(cubectl):
    write("src/math.rs", "changed\n")
    assert "changed" not in cubectl("spirv", "annotate", "k.spv").stdout
    assert "probably changed" in cubectl("spirv", "annotate", "lines.spv").stderr


def test_a_stand_in_never_embeds_a_file_of_the_same_name(cubectl):
    write("scale_f32", "a secret")
    assert cubectl("spirv", "emit", "bare.spv", "-o", "out.spv").status == 0
    assert b"secret" not in Path("out.spv").read_bytes()


def test_size_formats(cubectl):
    def size(*flags):
        return cubectl("spirv", "size", "k.spv", *flags)

    assert size("--format", "folded").stdout == "scale 7\nscale;twice 1\nscale;twice;add 1\n"
    assert size("--format", "folded", "--base", "bare.spv").stdout.endswith("0 1\nscale_f32 9 0\n")
    assert re.search(r"1 +1 {6}add +src/math.rs:5", size("--format", "tree").stdout)
    rows = list(csv.DictReader(size("--by", "file", "--format", "csv").stdout.splitlines()))
    assert [(row["name"], row["self"]) for row in rows] == [
        ("src/kernel.rs", "7"),
        ("src/math.rs", "2"),
    ]
    top = size("--top", "1").stdout
    assert "2 more rows not shown; these have 77.8%" in top
    assert "not time" in top
    assert "| 7 | 77.8% | 9 |" in size("--format", "markdown").stdout
    assert "No instruction count changed" in size("--base", "lines.spv").stdout
    diff = size("--base", "bare.spv", "--json").json
    assert diff["base_totals"]["debug_bytes"] == 0
    assert [row["self_change"] for row in diff["rows"]] == [-9, 7, 1, 1]


def test_lint_status(cubectl):
    write("warned.spv", kernel(("%l4 =", ";")))
    write("wrong.spv", kernel(("%k %u13", "%k %u99")))
    assert cubectl("spirv", "lint", "k.spv", "warned.spv").status == 0
    assert cubectl("spirv", "lint", "warned.spv", "--strict").status == 1
    result = cubectl("spirv", "lint", "wrong.spv", "--json")
    assert (result.status, result.json["findings"][0]["code"]) == (1, "unknown-language")
    assert cubectl("spirv", "lint", "wrong.spv", "--ignore", "unknown-language").status == 0
    assert "did you mean no-line" in cubectl("spirv", "lint", "k.spv", "--ignore", "noline").stderr
    assert "swapped-call" in cubectl("spirv", "lint", "--rules").stdout


def test_extract_is_exact_and_keeps_what_is_there(cubectl):
    dump = recorded("0.10", "gelu")[0]
    assert cubectl("spirv", "extract", dump, "-o", "out", "--dry-run").status == 0
    assert not Path("out").exists()
    for file in cubectl("spirv", "extract", dump, "-o", "out", "--json").json["files"]:
        assert Path(file["file"]).read_bytes() == (APP / file["path"]).read_bytes()
    assert cubectl("spirv", "extract", dump, "-o", "out").status == 0
    write("out/src/math.rs", "my edits")
    assert cubectl("spirv", "extract", dump, "-o", "out").status == 2
    assert Path("out/src/math.rs").read_text() == "my edits"
    assert cubectl("spirv", "extract", dump, "-o", "out", "--force").status == 0
    assert Path("out/src/math.rs").read_bytes() == (APP / "src/math.rs").read_bytes()


def test_extract_never_leaves_its_folder(cubectl, tmp_path):
    write("a/odd.spv", kernel(("src/kernel.rs", "../up.rs"), ("src/math.rs", f"{tmp_path}/abs.rs")))
    assert cubectl("spirv", "extract", "a/odd.spv", "-o", "a/out").status == 0
    assert len(list(Path("a/out").rglob("*.rs"))) == len(list(Path().rglob("*.rs"))) == 2
    Path("elsewhere").mkdir()
    Path("a/out/src").symlink_to(tmp_path / "elsewhere")
    assert cubectl("spirv", "extract", "k.spv", "-o", "a/out", "--force").status == 2
    assert list(Path("elsewhere").iterdir()) == []


@pytest.mark.parametrize("name", ["m.yaml", "m.json"])
def test_dump_and_emit(cubectl, name):
    cubectl("spirv", "dump", "k.spv", "-o", name)
    schema = json.loads((ROOT / "schemas/debug-map.schema.json").read_text())
    jsonschema.validate(yaml.safe_load(Path(name).read_text()), schema)
    jsonschema.validate(yaml.safe_load((DATA / "map-v1.yaml").read_text()), schema)
    result = cubectl(
        "spirv", "emit", "bare.spv", "--map", "-", "-o", "-", stdin=Path(name).read_bytes()
    )
    assert stacks(result.stdout.encode(errors="surrogateescape")) == stacks(kernel())
    assert cubectl("spirv", "dump", "k.spv", "-o", "k.spv").status == 2


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version: 1", "version: 2\nnovelty: 1", ":2: version 2 is not known"),
        ("version: 1", f"code_md5: {'0' * 32}", ":2: code_md5: the map is for other code"),
        ("21: doubled", "999: doubled", ":14: names.999: bare.spv has no %999"),
        ("first: 1\n", "first: 999\n", ":16: ranges[0].first: bare.spv has no %999"),
        ("first: 1\n", "first: one\n", ":16: ranges[0].first: expected an id"),
        ("last: 21+1", "last: 21+99", ":19: ranges[1].last: 21+99 is past the end"),
        ("last: 21+1", "last: 11", ":19: ranges[1].last: 11 is not after 20"),
        ("function: twice", "function: twise", "did you mean twice?"),
        ("line: 3,", "line: 30,", ":17: ranges[0].stack[0]: src/kernel.rs: line 30 is past"),
        ("line: 2}", "line: 2, column: 3}", "no column for a call"),
        ("name: twice", "name: scale", ":12: functions[1]: a second function scale"),
        ("[21, 23]", "[21]", ":24: printf[0]: the format takes 2 arguments, not 1"),
        ("after: 23", "after: 24", "%23 is not computed on every path"),
        ("doubled", '"a\\0b"', "cannot hold a NUL"),
        ("ranges:", "range:", "did you mean ranges?"),
    ],
)
def test_a_map_that_does_not_fit_is_refused(cubectl, old, new, message):
    write("m.yaml", (DATA / "map-v1.yaml").read_text().replace(old, new, 1))
    result = cubectl("spirv", "emit", "bare.spv", "--map", "m.yaml", "-o", "out.spv")
    assert (result.status, Path("out.spv").exists()) == (2, False)
    assert message in result.stderr


@pytest.mark.parametrize("command", WRITERS, ids=lambda command: command[0])
def test_bad_input_leaves_the_output_alone(cubectl, command):
    write("cycle.spv", kernel(("%u2 %scale", "%u2 %scale %in_twice")))
    write("out", "precious")
    result = cubectl("spirv", *command, "cycle.spv", "-o", "out")
    assert (result.status, Path("out").read_text()) == (2, "precious")
    assert re.search(r"cycle.spv: offset 0x\w+: inline cycle", result.stderr)


def test_strip_by_force_mends_a_broken_module(cubectl):
    write("cycle.spv", kernel(("%u2 %scale", "%u2 %scale %in_twice")))
    assert cubectl("spirv", "strip", "cycle.spv", "--force", "-o", "cycle.spv").status == 0
    assert Path("cycle.spv").read_bytes() == Path("bare.spv").read_bytes()


def test_many_modules_keep_their_places(cubectl):
    for name in ("a", "b"):
        write(f"dumps/{name}/module.spv", kernel())
    assert cubectl("spirv", "strip", "dumps", "--text-only", "-o", "dist").status == 0
    assert Path("dist/b/module.spv").read_bytes() == Path("lines.spv").read_bytes()
    assert cubectl("spirv", "strip", "dumps", "-o", "one.spv").status == 2
    assert cubectl("spirv", "strip", "k.spv").status == 2


def test_remap(cubectl):
    shutil.copy("k.spv", "n=4.spv")
    assert cubectl("spirv", "remap", "src=/w", "n=4.spv", "-o", "out.spv").stderr == ""
    assert spirv.read_sources(Path("out.spv"))[0].path == "/w/kernel.rs"
    assert "no path was changed" in cubectl("spirv", "remap", "k.spv", "x=y", "-o", "o").stderr
    assert cubectl("spirv", "remap", "k.spv", "=y", "-o", "o").status == 2
    assert cubectl("spirv", "remap", "k.spv", "-o", "o").status == 2


def test_bare_commands_take_everything_from_the_config(cubectl):
    config = (
        "spirv: {modules: k.spv, output: dist, extract_to: texts, remap: src=lib, style: op-line}"
    )
    write("cubectl.yaml", config)
    for command in (["inspect"], ["locate", "%20"], ["size"], ["lint"], ["dump"], ["extract"]):
        assert cubectl("spirv", *command).status == 0
    assert Path("texts/src/math.rs").exists()
    cubectl("spirv", "remap")
    assert spirv.read_sources(Path("dist/k.spv"))[0].path == "lib/kernel.rs"
    cubectl("spirv", "emit")
    assert spirv.read_module(Path("dist/k.spv")).formats == ("OpLine",)


def test_control_codes_in_a_module_stay_text(cubectl):
    edits = [(old, old.replace("a", "\x1b[2J")) for old in ('"add"', "src/math.rs", "a + b")]
    write("odd.spv", kernel(*edits, ("InlinedAt %u5", "InlinedAt %u99")))
    for command in (["inspect"], ["locate", "%20"], ["annotate"], ["size"], ["lint"], ["dump"]):
        result = cubectl("spirv", command[0], "odd.spv", *command[1:])
        assert "[2J" in result.stdout
        assert "\x1b" not in result.stdout + result.stderr


def test_a_file_past_the_limit_is_refused_unread(cubectl):
    with Path("k.spv").open("ab") as file:
        file.truncate((256 << 20) + 4)
    assert "larger than 256 MiB" in cubectl("spirv", "inspect", "k.spv").stderr
