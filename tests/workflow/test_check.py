import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.profile.logs import write_runs
from tests.support import RECORDINGS


@pytest.fixture
def config(cubectl):
    """Every kind of gate, all passing. Call it to change sections."""
    write_runs("run", *({"Gelu | f32": 1000 + n} for n in range(5)))
    shutil.copytree(RECORDINGS / "0.12" / "spirv", "dumps")
    Path("kernels.yaml").write_text('kernels: ["demo::axpy::<f32>"]')
    for command in (
        "profile export run --format baseline -o base.json",
        "spirv strip dumps -o shipped",
        "source cache kernels.yaml --cache cache",
        "manifest write kernels.yaml -o offload.manifest",
    ):
        assert cubectl(*command.split()).status == 0
    budgets = [{"kernel": "Gelu", "max_median": "2us"}]
    sections = {
        "profile": {"log": "run", "baseline": "base.json", "budgets": budgets},
        "spirv": {"modules": "dumps", "lint": True, "shipped": "shipped", "no_source_text": True},
        "source": {"cache": "cache", "require_resolvable": True, "require_intact_cache": True},
        "manifest": {"path": "offload.manifest", "crate": "demo", "require": "demo::axpy::<f32>"},
    }

    def write(**changes):
        merged = {name: keys | changes.get(name, {}) for name, keys in sections.items()}
        Path("cubectl.yaml").write_text(json.dumps(merged))

    write()
    return write


def statuses(result):
    return {check["name"]: check["status"] for check in result.json["checks"]}


def test_all_gates_pass(cubectl, config):
    result = cubectl("check", "--json")
    assert (result.status, list(statuses(result).values())) == (0, ["pass"] * 8)


def test_all_gates_run_when_each_fails(cubectl, config):
    write_runs("run", *({"Gelu | f32": 3000 + n} for n in range(5)))
    next(Path("cache").glob("*/kernels.yaml")).write_text("altered")
    config(
        spirv={
            "modules": str(RECORDINGS / "0.5" / "spirv"),
            "shipped": "dumps",
            "lint_strict": True,
        },
        manifest={"crate": "other", "require": "demo::gemm"},
    )
    result = cubectl("check")
    tally, *lines = result.stdout.splitlines()
    assert (result.status, tally) == (1, "Failed: 0 of 8 checks passed")
    assert all(line.startswith("FAIL") and "(fix: " in line for line in lines)


def test_a_gate_that_cannot_be_applied_stops_no_other(cubectl, config):
    config(profile={"baseline": "gone.json"}, spirv={"shipped": "*.spv"}, source={"cache": "none"})
    result = cubectl("check", "--json")
    errors = [name for name, status in statuses(result).items() if status != "pass"]
    assert errors == ["profile.baseline", "spirv.no_source_text", "source.require_intact_cache"]
    assert result.status == 2


def test_only(cubectl, config):
    chosen = statuses(cubectl("check", "--json", "--only", "spirv.lint,profile.budgets"))
    assert list(chosen) == ["profile.budgets[Gelu].max_median", "spirv.lint"]
    assert len(statuses(cubectl("check", "--json", "--only", "Source", "--only", "*crate"))) == 3
    typo = cubectl("check", "--only", "spirv.lnit")
    assert (typo.status, "did you mean spirv.lint?" in typo.stderr) == (2, True)


def test_no_gates_is_no_pass(cubectl):
    assert cubectl("check").status == 2


def test_formats_keep_names_as_text(cubectl, config):
    config(profile={"budgets": [{"kernel": "<a>|100%,\n::x", "max_launches": 1}]})
    suite = ElementTree.fromstring(cubectl("check", "--format", "junit").stdout)[0]
    assert (suite.get("tests"), suite.get("failures")) == ("8", "1")
    assert "<a>|100%" in suite.find("testcase/failure").get("message")
    lines = cubectl("check", "--format", "github").stdout.splitlines()
    (annotation,) = (line for line in lines if line.startswith("::"))
    assert annotation.startswith(r"::error title=profile.budgets[<a>|100%25%2C\n%3A%3Ax].max_")
    assert r"\<a\>\|100%" in cubectl("check", "--format", "markdown").stdout
