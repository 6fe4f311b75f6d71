"""Runs the examples in configs/."""

import re
import shutil
from pathlib import Path

import pytest
import yaml

from tests.support import ROOT

CONFIGS = ROOT / "configs"
SLOW = CONFIGS / "demo" / "after"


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
    assert "A step takes" in Path("report.html").read_text()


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
