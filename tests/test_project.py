"""What holds for all commands, and for the package as a whole."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from importlib import import_module
from pathlib import Path

import jsonschema
import pytest
import typer
import yaml

from cubectl import __version__
from cubectl.cli.main import COMMANDS
from cubectl.cli.reference import with_settings
from cubectl.cli.schemas import generate
from tests import support
from tests.support import CUBECTL, RECORDINGS, ROOT

# These write a file, and report nothing.
WITHOUT_JSON = {
    *("report", "config init", "config export", "profile export", "profile record"),
    "spirv dump",
}


def leaves():
    for group in COMMANDS:
        command = typer.main.get_command(import_module(f"cubectl.cli.{group}").app)
        for name, leaf in getattr(command, "commands", {"": command}).items():
            yield pytest.param(f"{group} {name}".strip(), leaf, id=f"{group} {name}".strip())


def test_generated_files_are_fresh():
    """If not, run `make schemas`."""
    assert {path.name: path.read_text() for path in (ROOT / "schemas").iterdir()} == generate(
        COMMANDS
    )
    page = (ROOT / "docs" / "reference.md").read_text()
    assert page == with_settings(page)


def test_an_editor_s_validator_accepts_the_examples():
    schema = json.loads((ROOT / "schemas" / "config.schema.json").read_text())
    for path in (ROOT / "configs").rglob("*.yaml"):
        jsonschema.validate(yaml.safe_load(path.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"run": {"repaet": 1}}, schema)


@pytest.mark.parametrize(("name", "command"), list(leaves()))
def test_commands_are_alike(cubectl, name, command):
    shown = cubectl(*name.split(), "-h")
    assert (shown.status, "Example" in shown.stdout, "--no-config" in shown.stdout) == (
        0,
        True,
        True,
    )
    flags = {flag: param.opts for param in command.params for flag in param.opts}
    assert ("-o" in flags) == ("--output" in flags)
    has_schema = (ROOT / "schemas" / f"{name.replace(' ', '.')}.output.json").exists()
    assert ("--json" in flags) == has_schema == (name not in WITHOUT_JSON)
    assert cubectl(*name.split(), "--no-such-flag").status == 2


@pytest.mark.parametrize(
    ("told", "outcome"),
    [("SPIRV-Tools v2023.1 unknown hash", "skip"), ("", "skip"), ("SPIRV-Tools v2026.1", "found")],
)
def test_an_oracle_that_is_too_old_is_missing(told, outcome, tmp_path, monkeypatch):
    monkeypatch.setattr(support, "ORACLES", tmp_path)
    monkeypatch.delenv("CI", raising=False)
    (program := tmp_path / "bin" / "spirv-val").parent.mkdir()
    program.write_text(f"#!/bin/sh\necho '{told}'")
    program.chmod(0o755)
    if outcome == "found":
        assert support.find_oracle("spirv-val") == str(program)
    else:
        with pytest.raises(pytest.skip.Exception, match=r"spirv-val 2026\.1 or later"):
            support.find_oracle("spirv-val")


def test_help_loads_no_engine():
    script = "import sys; from cubectl.cli.main import main; main(['-h']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"pydantic_settings", "yaml", "numpy", "rich"} & set(loaded)


@pytest.mark.parametrize(
    ("typed", "offered"), [("pro", "profile"), ("profile su", "summary"), ("run --rep", "--repeat")]
)
def test_shell_completion(typed, offered):
    variables = {"_CUBECTL_COMPLETE": "complete_bash", "COMP_WORDS": f"cubectl {typed}"}
    variables["COMP_CWORD"] = str(len(typed.split()))
    done = subprocess.run(CUBECTL, env=os.environ | variables, capture_output=True, text=True)
    assert done.stdout.split() == [offered]


def test_the_wheel_works_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), "site", "zip")
    # -S leaves the editable install out, and PYTHONPATH keeps the libraries.
    libraries = os.pathsep.join([str(tmp_path / "site"), sysconfig.get_path("purelib")])

    def installed(*arguments):
        command = [sys.executable, "-S", "-m", "cubectl", *arguments]
        environment = os.environ | {"PYTHONPATH": libraries}
        return subprocess.check_output(command, env=environment, stderr=subprocess.STDOUT)

    assert installed("--version").split() == [b"cubectl", __version__.encode()]
    assert b"run:" in installed("config", "init", "-o", "-")
    assert b"F::tanh" in installed("report", RECORDINGS / "0.12" / "slower-run", "-o", "-")
    assert b"neither CUDA nor Vulkan" in installed("run", "--timer", "gpu", "--", "true")
    Path("kernels.yaml").write_text("kernels: ['demo::axpy::<f32>']")
    assert b"axpy" in installed("manifest", "write", "kernels.yaml", "-o", "-")
