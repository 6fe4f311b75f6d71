import json
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.support import find_oracle

PROGRAM = "int main(void) {\n    return 0; /* the line that moved */\n}\n"


@pytest.fixture
def moved(oracle, write, tmp_path):
    """Compile `app` from a folder, then rename that folder. Returns its old and new names."""

    def build(new_name, *, absolute):
        source = write("build here/src/k.c", PROGRAM)
        old = tmp_path / "build here"
        oracle("cc", "-g", source if absolute else "src/k.c", "-o", tmp_path / "app", cwd=old)
        return old, old.rename(tmp_path / new_name)

    return build


@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize("new_name", ["moved", 'it\'s "moved" \\ here'])
def test_gdb_lists_sources_that_have_moved(cubectl, moved, new_name, absolute):
    def listing(*options):
        command = [find_oracle("gdb"), "-nx", "-batch", *options, "-ex", "list main", "app"]
        return subprocess.run(command, capture_output=True, text=True).stdout

    old, new = moved(new_name, absolute=absolute)
    assert "the line that moved" not in listing()
    flags = ["--build-root", f"{old}/"] if absolute else []
    lines = cubectl("source", "map", "--for", "gdb", "src/k.c", "--root", new, *flags).stdout
    Path("map.gdb").write_text(lines)
    assert "the line that moved" in listing("-x", "map.gdb")


def test_perfs_options_suit_the_objdump_that_it_hands_them_to(cubectl, moved, oracle):
    old, new = moved("moved here", absolute=True)
    line = cubectl("source", "map", "--for", "perf", "--root", new, "--build-root", old).stdout
    perf, annotate, *options = shlex.split(line)
    assert (perf, annotate) == ("perf", "annotate")
    assert "the line that moved" not in oracle("objdump", "-S", "app")
    assert "the line that moved" in oracle("objdump", "-S", *options, "app")


def test_lldb_and_vscode(cubectl, tmp_path):
    assert cubectl("source", "map", "--for", "lldb", "--build-root", "/ci/my app").stdout == (
        f'settings append target.source-map "/ci/my app" {tmp_path}\n'
        f"settings append target.source-map . {tmp_path}\n"
    )
    answer = cubectl("source", "map", "--for", "VSCode", "--build-root", "/ci", "--json").json
    launch = json.loads("\n".join(answer["lines"]))
    mapping = {"/ci": str(tmp_path), ".": str(tmp_path)}
    assert launch == {"sourceMap": mapping, "sourceFileMap": mapping}


@pytest.mark.parametrize(
    ("tool", "name"),
    [("gdb", "a\nb"), ("gdb", "a:b"), ("lldb", "`a`"), ("vscode", "${a}"), ("perf", "$a")],
)
def test_a_name_that_the_tool_would_misread_is_refused(cubectl, tool, name):
    Path(name).mkdir()
    result = cubectl("source", "map", "--for", tool, "--root", name, "--build-root", "/ci")
    assert (result.status, result.stdout) == (2, "")
    assert f"{tool} cannot take a folder with" in result.stderr


def test_nothing_is_printed_for_sources_that_are_not_found(cubectl):
    result = cubectl("source", "map", "none.rs")
    assert (result.status, result.stdout) == (1, "")
    assert cubectl("source", "map", "--root", "none").status == 2
    assert cubectl("source", "map", "--for", "ddd").status == 2
