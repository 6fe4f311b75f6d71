import os
from pathlib import Path

import pytest

from cubectl.source.build_root import find_build_root, likely_checkouts
from cubectl.source.layout import tree_name
from cubectl.source.model import SourceFile, md5_hex

TEXT = "fn k() {\n}\n"
MD5 = md5_hex(TEXT.encode())


def test_the_nearest_parent_with_the_file_is_alone_on_stdout(cubectl, write, tmp_path, monkeypatch):
    write("src/k.rs", TEXT)
    write("app/src/k.rs", TEXT)
    monkeypatch.chdir(tmp_path / "app" / "src")
    result = cubectl("source", "resolve", "src/k.rs", "--explain")
    assert (result.status, result.stdout) == (0, f"{tmp_path / 'app'}\n")


def test_the_configured_root_comes_first(cubectl, write, tmp_path, monkeypatch):
    write("src/k.rs", TEXT)
    write("elsewhere/src/k.rs", TEXT)
    monkeypatch.setenv("CUBECL_SOURCE_ROOT", "elsewhere")
    answer = cubectl("source", "resolve", "src/k.rs", "--json").json
    assert (answer["root"], answer["origin"]) == (str(tmp_path / "elsewhere"), "source.root")


def test_a_changed_file_is_passed_over(cubectl, write, tmp_path):
    write("src/k.rs", TEXT)
    write("new/src/k.rs", "changed")
    answer = cubectl("source", "resolve", f"src/k.rs={MD5}", "--root", "new", "--json").json
    assert answer["files"][0]["attempts"] == [
        {"root": str(tmp_path / "new"), "outcome": "other-text"},
        {"root": str(tmp_path), "outcome": "found"},
    ]


def test_the_first_file_that_resolves_decides(cubectl, write, tmp_path):
    write("a.rs", TEXT)
    write("other/b.rs", TEXT)
    result = cubectl("source", "resolve", "/abs.rs", "none.rs", "a.rs", "b.rs", "--root", "other")
    assert (result.status, result.stdout) == (0, f"{tmp_path}\n")
    assert "lacks 2 of 4 files" in result.stderr
    assert f"b.rs: missing (it is under {tmp_path / 'other'})" in result.stderr
    swapped = cubectl("source", "resolve", "b.rs", "a.rs", "--root", "other")
    assert swapped.stdout == f"{tmp_path / 'other'}\n"


def test_an_absolute_path_has_no_root_even_if_it_exists(cubectl, write):
    result = cubectl("source", "resolve", write("k.rs", TEXT), "--json")
    assert result.status == 1
    assert (result.json["root"], result.json["files"][0]["status"]) == (None, "absolute")


@pytest.mark.parametrize(("built", "here"), [("\n", "\r\n"), ("\r\n", "\n")])
def test_explain_tells_line_ends_from_other_text(cubectl, write, tmp_path, built, here):
    write("k.rs", TEXT.replace("\n", here))
    write("new/k.rs", "changed")
    md5 = md5_hex(TEXT.replace("\n", built).encode())
    result = cubectl("source", "resolve", f"k.rs={md5}", "--root", "new", "--explain")
    assert (result.status, result.stdout) == (1, "")
    assert [line.split(None, 1) for line in result.stderr.splitlines()[1:4]] == [
        [str(tmp_path / "new"), "other text"],
        [str(tmp_path), "differs only in line ends"],
        [str(tmp_path.parent), "missing"],
    ]
    assert "autocrlf" in result.stderr


def test_a_pipe_is_not_read(cubectl):
    os.mkfifo("k.rs")
    answer = cubectl("source", "resolve", f"k.rs={MD5}", "--json").json
    assert answer["files"][0]["status"] == "not-a-file"


def test_a_mistyped_root_is_named(cubectl, write):
    write("k.rs", TEXT)
    result = cubectl("source", "resolve", "k.rs", "--root", "typo")
    assert result.status == 0
    assert "source.root is not a folder: typo" in result.stderr


def test_the_bare_command_takes_all_from_the_config(cubectl, write, tmp_path):
    write("lib/src/k.rs", TEXT)
    write("conf/cubectl.yaml", "source:\n  root: ../lib\n  files: src/k.rs\n")
    result = cubectl("source", "resolve", "--config", "conf/cubectl.yaml")
    assert result.stdout == f"{tmp_path / 'lib'}\n"
    assert cubectl("source", "resolve").status == 2


def test_control_codes_in_paths_stay_text(cubectl):
    result = cubectl("source", "resolve", "\x1b[2J\n.rs", "--explain")
    assert "\x1b" not in result.stderr
    assert "\\x1b[2J\\n.rs: missing" in result.stderr


class TestBuildRoot:
    def test_is_found_from_inside_a_checkout_that_moved_on(self, write, tmp_path):
        write("Cargo.lock", "")
        write("src/lib.rs", "another crate")
        write("crates/gpu/src/lib.rs", "changed")
        files = [
            SourceFile.with_text("/ci/app/crates/gpu/src/lib.rs", b"old"),
            SourceFile.with_text("/ci/.cargo/registry/src/index/dep-1.0/src/lib.rs", b"dep"),
        ]
        roots = [tmp_path / "crates/gpu/src", tmp_path / "crates/gpu", tmp_path]
        assert find_build_root(files, likely_checkouts(roots)) == "/ci/app"

    def test_a_cache_tree_needs_no_checkout(self):
        tree = f"C:\\cache\\{tree_name({'src/k.rs': MD5})}"
        assert find_build_root([SourceFile(f"{tree}/src/k.rs", MD5)], []) == tree
        assert find_build_root([SourceFile(f"{tree}/src/other.rs", MD5)], []) is None

    def test_a_relative_path_shows_that_none_was_joined(self, write):
        write("src/k.rs", TEXT)
        files = [SourceFile("/opt/dep/src/k.rs"), SourceFile("src/main.rs")]
        assert find_build_root(files, [Path.cwd()]) is None
