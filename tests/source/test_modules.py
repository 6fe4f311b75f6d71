import os
import shutil
import subprocess
from pathlib import Path

import pytest

from cubectl.settings.sections.source import SourceSettings
from cubectl.source.layout import tree_name
from cubectl.source.model import md5_hex
from cubectl.spirv import read_sources
from cubectl.workflow.inputs import sources
from cubectl.workflow.inputs.module_sources import unresolved_paths
from tests import real_app
from tests.support import RECORDINGS

DEPENDENCY = "/ci/.cargo/registry/src/index/cubecl-std-0.10.0/src/lib.rs"
TEXTS = {"src/k.rs": "fn k() {}", "lib/f.rs": "fn f() {}"}
TREE = tree_name({path: md5_hex(text.encode()) for path, text in TEXTS.items()})


@pytest.fixture
def module(oracle):
    """Assemble a module that names these files, with their text where it is not None."""

    def assemble(name, texts):
        lines = ["OpCapability Shader", "OpCapability Linkage", "OpMemoryModel Logical GLSL450"]
        for number, (path, text) in enumerate(texts.items()):
            embedded = "" if text is None else f'"{text}"'
            lines += [
                f'%f{number} = OpString "{path}"',
                f"OpSource Unknown 0 %f{number} {embedded}",
            ]
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        oracle("spirv-as", "-", "-o", name, input="\n".join([*lines, "%void = OpTypeVoid"]))
        return Path(name)

    return assemble


@pytest.mark.parametrize("release", ["0.10", "0.12"])
def test_a_recorded_dump_on_a_checkout_that_has_moved_on(cubectl, write, tmp_path, release):
    dump = RECORDINGS / release / "spirv"
    write("src/kernels.rs", "moved on")
    missed = cubectl("source", "resolve", "--from", dump)
    assert (missed.status, "pass --cache" in missed.stderr) == (1, True)

    answer = cubectl("source", "resolve", "--from", dump, "--cache", "c", "--json").json
    assert (answer["origin"], Path(answer["root"]).parent) == ("cache", tmp_path / "c")
    assert b"#[cube" in Path(answer["root"], "src/kernels.rs").read_bytes()
    assert cubectl("source", "verify", "--cache", "c").stdout == "intact: 1 tree, 2 files\n"

    shutil.copytree(answer["root"], tmp_path, dirs_exist_ok=True)
    assert (
        cubectl("source", "resolve", "--from", dump, "--cache", "unused").stdout == f"{tmp_path}\n"
    )
    assert not Path("unused").exists()


def test_one_unchanged_file_decides_and_the_way_to_the_others_is_named(
    cubectl, module, write, tmp_path
):
    module("k.spv", TEXTS)
    write("src/k.rs", TEXTS["src/k.rs"])
    write("lib/f.rs", "changed")
    result = cubectl("source", "resolve", "--from", "k.spv", "--cache", "c")
    assert result.stdout == f"{tmp_path}\n"
    assert "lib/f.rs: other text" in result.stderr
    assert "source cache --from" in result.stderr
    assert cubectl("source", "cache", "--from", "k.spv").stdout.endswith(f"/{TREE}\n")


def test_files_decide_in_sorted_order_not_the_modules(cubectl, module, write, tmp_path):
    module("k.spv", TEXTS)
    write("first/src/k.rs", TEXTS["src/k.rs"])
    write("lib/f.rs", TEXTS["lib/f.rs"])
    assert (
        cubectl("source", "resolve", "--from", "k.spv", "--root", "first").stdout == f"{tmp_path}\n"
    )


def test_paths_that_leave_the_tree_are_not_written(cubectl, module, tmp_path):
    outside = {"../../x.rs": "x", "./y.rs": "y", str(tmp_path / "z.rs"): "z", DEPENDENCY: "d"}
    module("k.spv", TEXTS | outside)
    result = cubectl("source", "resolve", "--from", "k.spv", "--cache", "c")
    assert result.stdout == f"{tmp_path / 'c' / TREE}\n"
    assert {file.name for file in tmp_path.rglob("*.rs")} == {"k.rs", "f.rs"}


def test_absolute_paths_from_another_machine(cubectl, module, write, tmp_path):
    module("k.spv", {f"/ci/app/{path}": text for path, text in TEXTS.items()} | {DEPENDENCY: "d"})
    arguments = ["--from", "k.spv", "--cache", "c"]
    lost = cubectl("source", "resolve", *arguments)
    assert (lost.status, "--build-root /ci/app" in lost.stderr) == (1, True)
    tree = tmp_path / "c" / TREE
    assert cubectl("source", "resolve", *arguments, "--build-root", "/ci/app").stdout == f"{tree}\n"

    write("src/k.rs", "a checkout that has moved on")
    lines = cubectl("source", "map", *arguments).stdout.splitlines()
    assert lines == [f"directory {tree}", f"set substitute-path /ci/app {tree}"]


def test_modules_of_two_builds_have_no_one_root(cubectl, module):
    module("runs/1/k.spv", TEXTS)
    module("runs/2/k.spv", {"src/k.rs": "later"})
    result = cubectl("source", "resolve", "--from", "runs")
    assert result.status == 2
    assert "src/k.rs has other text here than in runs/1/k.spv" in result.stderr


def test_a_module_without_debug_info_is_an_error(cubectl, module):
    result = cubectl("source", "resolve", "--from", module("k.spv", {}))
    assert (result.status, "no debug info" in result.stderr) == (2, True)


def test_the_bare_command_uses_the_configured_modules(cubectl, module, write, tmp_path):
    module("dump/k.spv", TEXTS)
    write("cubectl.yaml", "spirv:\n  modules: dump/*.spv\nsource:\n  cache: c\n")
    assert cubectl("source", "resolve").stdout == f"{tmp_path / 'c' / TREE}\n"


def test_texts_for_a_module_that_embeds_none(module, write, tmp_path):
    write("a.rs", b"a\r\n")
    write("other/a.rs", b"first")
    write("b.rs", b"b")
    settings = SourceSettings(root=tmp_path / "other", build_roots=["/ci"])
    paths = ["a.rs", "/ci/b.rs", str(tmp_path / "a.rs"), "none.rs"]
    assert sources.read_sources(paths, settings) == dict(
        zip(paths, [b"first", b"b", b"a\r\n"], strict=False)
    )
    named = read_sources(module("k.spv", dict.fromkeys(paths) | {"embedded.rs": "e"}))
    assert unresolved_paths(named, settings) == ["none.rs"]


@pytest.mark.real
class TestAgainstCubeCL:
    @pytest.fixture
    def app(self, lavapipe):
        return real_app.build_with_debug_info("0.12")

    def run(self, app, dump, **variables):
        """The folder that CubeCL gave its kernels, by the files of each."""
        Path(dump).mkdir()
        environment = (
            os.environ | {"CUBECL_DEBUG_PLIRON": dump, "CUBECL_DEBUG_LOG": "log"} | variables
        )
        subprocess.run([app.binary, "--steps", "1", "--no-tune"], env=environment, check=True)
        return {
            module: {source.path.rpartition("/src/")[0] for source in read_sources(module)}
            for module in Path(dump).rglob("*.spv")
        }

    def test_each_reads_the_others_cache(self, cubectl, app, tmp_path):
        theirs = self.run(app, "dump", CUBECL_SOURCE_CACHE=str(tmp_path / "theirs"))
        assert len(set().union(*theirs.values())) == 2
        assert (
            cubectl("source", "verify", "--cache", "theirs").stdout == "intact: 2 trees, 3 files\n"
        )
        for module, (root,) in theirs.items():
            ours = cubectl("source", "resolve", "--from", module, "--cache", "ours").stdout
            assert Path(ours.strip()) == tmp_path / "ours" / Path(root).name

        def inodes():
            return {file: file.stat().st_ino for file in Path("ours").rglob("*")}

        before = inodes()
        again = self.run(app, "again", CUBECL_SOURCE_CACHE=str(tmp_path / "ours"))
        assert set().union(*again.values()) == set(map(str, (tmp_path / "ours").iterdir()))
        assert inodes() == before

    def test_both_choose_the_same_root(self, cubectl, app, tmp_path, monkeypatch):
        # At first kernels.rs, which sorts first, decides for a parent. Once it has changed there
        # too, math.rs decides for the variable, and kernels that do not use it get no root.
        shutil.copytree(app.folder / "src", "src")
        shutil.copytree(app.folder / "src", "variable/src")
        Path("Cargo.toml").touch()
        Path("variable/src/kernels.rs").write_text("changed")
        Path("deep/er").mkdir(parents=True)
        monkeypatch.chdir("deep/er")
        monkeypatch.setenv("CUBECL_SOURCE_ROOT", str(tmp_path / "variable"))
        chosen = set()
        for dump in ("both", "changed"):
            for module, (root,) in self.run(app, dump).items():
                assert cubectl("source", "resolve", "--from", module).stdout.strip() == root
                chosen.add(root)
            (tmp_path / "src/kernels.rs").write_text("changed")
        assert chosen == {str(tmp_path), str(tmp_path / "variable"), ""}
