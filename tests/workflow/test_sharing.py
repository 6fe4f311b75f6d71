"""What is made for others to read holds no secret, and writing it harms no other file."""

import json
import shutil
from pathlib import Path

import pytest

from cubectl.settings.sections.source import SourceSettings
from cubectl.workflow.inputs.line_texts import read_texts
from tests.support import RECORDINGS, ROOT

SECRET = "hunter2hunter2"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """A run in a project in the home folder, with a secret wherever a user can put one."""
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "project").mkdir()
    monkeypatch.chdir("project")
    for name in ("base", "new"):
        shutil.copytree(RECORDINGS / "burn" / "cuda-clean", name)
        record = json.loads(Path(name, "run.json").read_text())
        record["command"] = command = [f"{tmp_path}/bin/serve", f"--token={SECRET}{name}"]
        record["settings"] |= {"run.command": command, "compare.build": ["make", f"KEY={SECRET}"]}
        record["settings"] |= {"source.root": f"/srv/{SECRET}", "debug.log": SECRET}
        record["variables"] |= {"CUBECL_KEY": SECRET, "CUBECL_AUTOTUNE_LEVEL": "minimal"}
        Path(name, "run.json").write_text(json.dumps(record))
    return Path("new").absolute()


@pytest.mark.parametrize(
    "command",
    [
        "profile export {} --format baseline",
        "report {} --base base -o -",
        "profile diff base {} --format markdown",
        "profile check {} --baseline base --format markdown",
        "profile check {} --baseline base --format junit",
    ],
)
def test_no_argument_variable_or_home_folder_is_shared(cubectl, run, tmp_path, command):
    result = cubectl(*command.format(run).split())
    text = result.stdout.replace("\\", "")
    assert (result.status, SECRET in text, str(tmp_path) in text) == (0, False, False)
    assert ("serve" in text) == ("baseline" in command.split() or "report" in command)


def test_a_baseline_still_tells_other_arguments(cubectl, run):
    cubectl("profile", "export", "base", "--format", "baseline", "-o", "b.json")
    notes = [cubectl("profile", "diff", "b.json", side).stderr for side in ("base", "new")]
    assert ["other arguments" in text for text in notes] == [False, True]


def test_the_command_of_an_older_baseline_is_not_passed_on(cubectl):
    older = ROOT / "tests" / "stored" / "v2" / "baseline.json"
    source = json.loads(cubectl("profile", "export", older, "--format", "baseline").stdout)[
        "source"
    ]
    assert (source["program"], "command" in source) == ("cubecl_app", False)


@pytest.mark.parametrize("how", ["config", "link", "new file", "own page"])
def test_a_bare_report_replaces_only_its_own_page(cubectl, run, how):
    victim = Path("../notes.html")
    victim.write_text("mine")
    if how == "link":
        Path("report.html").symlink_to(victim)
    elif how == "own page":
        assert cubectl("report", run).status == 0
    else:
        name = victim if how == "config" else "../.profile"
        Path("cubectl.yaml").write_text(f"profile: {{report: {name}}}")
    assert cubectl("report", run).status == (0 if how == "own page" else 2)
    assert (victim.read_text(), Path("../.profile").exists()) == ("mine", False)
    assert cubectl("report", run, "-o", victim).status == 0


def test_only_source_files_of_the_project_and_its_roots_are_shared(run, tmp_path):
    (tmp_path / "library").mkdir()
    for name in (".env", "kernel.rs", "../secret.rs", "../library/lib.rs"):
        Path(name).write_text("text")
    Path("link.rs").symlink_to(".env")
    names = [".env", "kernel.rs", "link.rs", "../secret.rs", "../library/lib.rs"]
    paths = [*names, "secret.rs", *(str(Path.cwd() / name) for name in names)]
    texts = read_texts(paths, SourceSettings(), to_share=True)
    assert {Path(path).name for path in texts} == {"kernel.rs"}
    texts = read_texts(paths, SourceSettings(root=tmp_path / "library"), to_share=True)
    assert "lib.rs" in {Path(path).name for path in texts}


def test_a_run_that_names_a_local_file_does_not_get_it_into_the_page(cubectl, run):
    Path(".env").write_text(f"{SECRET}\n" * 99)
    samples = {
        "format": "cubectl.samples",
        "version": 1,
        "interval_cycles": 1,
        "dropped": 0,
        "notes": [],
        "kernels": [["k", 1]],
        "files": [[str(Path(".env").absolute()), {}]],
        "samples": [[0, [[0, 5]], {"wait": 100}]],
    }
    shutil.copytree(RECORDINGS / "cuda" / "burn-0.23-sampled", "sampled")
    Path("sampled/run-1.samples.json").write_text(json.dumps(samples))
    for command in ("report sampled -o -", "profile lines sampled --format markdown"):
        result = cubectl(*command.split())
        assert (result.status, ".env" in result.stdout, SECRET in result.stdout) == (0, True, False)
