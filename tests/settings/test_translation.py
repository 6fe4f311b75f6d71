import json
import sys
import tomllib
from pathlib import Path

import pytest


def env(cubectl, release, **debug):
    Path("cubectl.yaml").write_text(json.dumps({"debug": debug}))
    result = cubectl("config", "env", "--json", "--cubecl", release)
    return result.json["variables"], result.stderr


@pytest.mark.parametrize(
    ("release", "typed", "spelled", "warns"),
    [
        ("0.5", "debug|profile-full", "debug|profile-full", False),
        ("0.5", "debug-full", "debug|profile-full", True),
        ("0.5", "profile|profile-medium", "profile-medium", False),
        ("0.6", "debug|profile-full", "debug-full", True),
        ("0.10", "debug|profile-medium", "profile-medium", True),
        ("0.10", "profile", "profile", False),
        ("0.12.0-pre.1", "profile-full", "profile-full", False),
        ("0.12.0-pre.3", "profile-full", "profile-full", True),
        ("7.0", "debug|profile-full", "debug-full", True),
    ],
)
def test_the_option_is_spelled_for_the_release(cubectl, release, typed, spelled, warns):
    variables, warnings = env(cubectl, release, log="stdout", option=typed)
    assert variables == {"CUBECL_DEBUG_LOG": "stdout", "CUBECL_DEBUG_OPTION": spelled}
    assert ("debug.option" in warnings) == warns


@pytest.mark.parametrize(
    ("release", "log", "spelled", "warning"),
    [
        ("0.5", "stderr", "/dev/stderr", "name of a file"),
        ("0.5", "2", "2", "for off"),
        ("0.10", "2", "2", "name of a file"),
    ],
)
def test_a_sink_that_would_be_misread(cubectl, release, log, spelled, warning):
    variables, warnings = env(cubectl, release, log=log)
    assert variables == {"CUBECL_DEBUG_LOG": spelled}
    assert warning in warnings


def lock(folder, *versions):
    Path(folder).mkdir(exist_ok=True)
    packages = (f'[[package]]\r\nname = "cubecl"\r\nversion = "{v}"\r\n\r\n' for v in versions)
    Path(folder, "Cargo.lock").write_text("".join(packages))


def test_the_release_comes_from_the_lock_file(cubectl, tmp_path):
    def release():
        return cubectl("config", "show", "--json").json["release"]

    assert release() == {"value": "0.10", "origin": "default"}
    lock(".", "0.5.0")
    assert release() == {"value": "0.5.0", "origin": str(tmp_path / "Cargo.lock")}
    lock("app", "0.9.0", "0.11.0-pre.2")
    Path("cubectl.yaml").write_text("run: {command: cargo run --manifest-path=app/Cargo.toml}")
    assert release()["value"] == "0.11.0-pre.2"
    assert "0.9.0 too" in cubectl("config", "env").stderr


PRINT = "import os; print(os.environ['CUBECL_SOURCE_ROOT'], end='')"
AWKWARD = ["/a b/it's", '/$(touch x)/`touch x`/"$HOME"', "/a#b\\", "/a\\#b;c%", "/é µ ", "/a\\\\'"]


@pytest.mark.parametrize("value", AWKWARD)
@pytest.mark.parametrize("reader", ["sh", "fish", "make"])
def test_exports_survive_their_reader(cubectl, oracle, monkeypatch, reader, value):
    monkeypatch.setenv("CUBECL_SOURCE_ROOT", value)
    exports = cubectl("config", "env", "--format", reader).stdout
    monkeypatch.delenv("CUBECL_SOURCE_ROOT")
    Path("print.py").write_text(PRINT)
    command = f"{sys.executable} print.py"
    Path("script").write_text(exports + (f"all:\n\t@{command}" if reader == "make" else command))
    flags = ["--no-print-directory", "-f"] if reader == "make" else []
    assert oracle(reader, *flags, "script") == value
    assert not Path("x").exists()


def test_export_writes_the_matching_toml(cubectl, tmp_path):
    Path("cubectl.yaml").write_text("debug: {log: a.log, option: profile-full}\nsource: {cache: c}")
    logger = {"logger": {"level": "full", "file": str(tmp_path / "a.log")}}
    tables = tomllib.loads(cubectl("config", "export").stdout)
    assert tables == dict.fromkeys(["compilation", "autotune", "profiling"], logger)
    tables = tomllib.loads(cubectl("config", "export", "--cubecl", "0.12.0-pre.3").stdout)
    assert (tables["compilation"]["source_cache"], len(tables)) == (str(tmp_path / "c"), 2)
    assert cubectl("config", "export", "--cubecl", "0.5").status == 2
