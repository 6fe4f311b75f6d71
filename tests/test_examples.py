"""Runs configs/ and the README's commands. `cargo` is a script that replays recordings."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support import RECORDINGS, ROOT

CONFIGS = ROOT / "configs"
README = (ROOT / "README.md").read_text()
# It replays a recording, as a log or as a probe would write it.
CARGO = f"""#!/bin/sh
if test -z "$CUBECTL_PROBE_FILE"; then
  cat '{RECORDINGS}/0.12/medium.log' >> "$CUBECL_DEBUG_LOG"
  test -z "$CUBECL_DEBUG_SPIRV" || cp '{RECORDINGS}'/0.10/spirv/* "$CUBECL_DEBUG_SPIRV"
else
  echo >> repeats
  gzip -dc "$REPLAY/run-$(($(wc -l < repeats) % 5 + 1)).probe.gz" >> "$CUBECTL_PROBE_FILE"
fi
"""
FAST, SLOW = CONFIGS / "demo" / "before", CONFIGS / "demo" / "after"


@pytest.fixture
def shell(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bin")
    (folder / "cargo").write_text(CARGO)
    (folder / "cargo").chmod(0o755)
    path = os.pathsep.join([str(folder), str(Path(sys.executable).parent), os.environ["PATH"]])

    def run(script, replay=FAST, status=0):
        variables = {"PATH": path, "REPLAY": str(replay), "GITHUB_STEP_SUMMARY": "summary.md"}
        options = {"env": os.environ | variables, "capture_output": True, "text": True}
        done = subprocess.run(["bash", "-ec", script], **options)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    return run


def commands_in_comments(name):
    return "\n".join(re.findall(r"(?m)^#   (.*)", (CONFIGS / name).read_text()))


@pytest.mark.parametrize("path", sorted(CONFIGS.rglob("*.yaml")), ids=lambda path: path.name)
def test_every_config_validates(cubectl, path):
    assert cubectl("config", "validate", path, "--json").json["warnings"] == []


def test_the_workflows_pass_actionlint(oracle):
    Path("actionlint.yaml").write_text("self-hosted-runner: {labels: [gpu]}")
    workflows = sorted(CONFIGS.glob("github-workflow*.yml"))
    assert oracle("actionlint", "-config-file", "actionlint.yaml", *workflows) == ""
    # A fork's pull request gets none.
    assert [path.name for path in workflows if "vars." in path.read_text()] == []


def test_init_offers_the_counted_gate(cubectl):
    assert "init --count" in cubectl("config", "init").stderr
    assert cubectl("config", "init", "--count", "--force").status == 0
    example = yaml.safe_load((CONFIGS / "ci-counts.yaml").read_text())
    assert yaml.safe_load(Path("cubectl.yaml").read_text()) == example


def test_local_profiling(shell):
    shutil.copy(CONFIGS / "local.yaml", "cubectl.yaml")
    assert "20 steps of 268 launches" in shell(commands_in_comments("local.yaml"))
    assert "A typical step" in Path("report.html").read_text()


def test_release_hardening(shell):
    for name in ("release.yaml", "cubectl.mk"):
        shutil.copy(CONFIGS / name, name)
    assert "7 of 7 checks passed" in shell("make -f cubectl.mk kernels-release")
    assert len(list(Path("dist/spirv").iterdir())) == 6


def test_the_ci_gate_and_its_workflow(shell):
    Path("cubectl.yaml").write_text((CONFIGS / "ci-gate.yaml").read_text().replace("10%", "5%"))
    shutil.copy(CONFIGS / "cubectl.mk", "cubectl.mk")
    workflow = yaml.safe_load((CONFIGS / "github-workflow.yml").read_text())
    steps = {step.get("name"): step.get("run") for step in workflow["jobs"]["kernels"]["steps"]}
    shell("make -f cubectl.mk kernels-baseline")
    assert "3 of 3 checks passed" in shell(steps["Check"])
    assert "::error title=profile.baseline::slower: peak device memory" in shell(
        steps["Check"], SLOW, status=2
    )
    shell(steps["Explain"])
    assert "| slower |" in Path("summary.md").read_text()
    assert Path("report.html").is_file()


def test_the_readme_s_commands(shell):
    blocks = re.findall(r"(?ms)^```(sh|yaml)\n(.*?)^```", README)
    for language, text in blocks:
        if language == "yaml":
            Path("cubectl.yaml").write_text(text)
        elif text.startswith("cubectl"):
            shell(text)
    assert "checks passed" in shell("cubectl check")
    assert Path("report.html").is_file()


def test_the_demo_prints_what_the_readme_and_the_tutorial_show(shell):
    shutil.copytree(CONFIGS / "demo", "configs/demo")
    Path("tests").symlink_to(ROOT / "tests")
    shown = shell(
        f"make -f '{ROOT}/Makefile' -o .venv/installed demo BIN={Path(sys.executable).parent}"
    )
    pages = README + (ROOT / "docs" / "tutorial.md").read_text()
    for block in re.findall(r"(?ms)^```text\n(.*?)^```", pages):
        assert " ".join(block.split()) in " ".join(shown.split())
    assert "FAIL  profile.baseline: slower: peak device memory" in shown
    assert Path("build/demo.html").is_file()
