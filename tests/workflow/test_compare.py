"""`cubectl compare` on real repositories, with a shell script that logs as CubeCL does."""

import json
import os
import subprocess
import sys
from itertools import product
from pathlib import Path

import pytest
import yaml

from cubectl.workflow.comparison.checkout import Checkout
from cubectl.workflow.comparison.relocating import Relocation
from tests.support import ROOT

# The "build" is the copy of `cost`, made only when that is newer. The machine slows at each run.
PROGRAM = """#!/bin/sh
[ "$(cat cost)" = crash ] && exit 9
mkdir -p "${CARGO_TARGET_DIR:=target}"
built="$CARGO_TARGET_DIR/cost"
if [ ! -e "$built" ] || [ cost -nt "$built" ]; then
    cp cost "$built"
    echo "$PWD" >> "$NOTES/builds"
fi
cat "$built" >> "$NOTES/order"
ns=$(( $(cat "$built") * (200 + $(wc -l < "$NOTES/order")) ))
for _ in 1 2 3 4; do echo "| ${ns}ns | Hot"; done >> "$CUBECL_DEBUG_LOG"
echo "the program's own output"
"""


def git(*arguments, folder="."):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    command = ["git", *identity, "-c", "protocol.file.allow=always", *arguments]
    return subprocess.check_output(command, cwd=folder, text=True, stderr=subprocess.DEVNULL)


def commit(folder="."):
    git("add", "-A", folder=folder)
    git("commit", "-m", "change", folder=folder)


def write_project(folder):
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, "run.sh").write_text(PROGRAM)
    Path(folder, "run.sh").chmod(0o755)
    Path(folder, "cost").write_text("1000\n")
    Path(folder, ".gitignore").write_text("target\nruns\n")
    Path(folder, "cubectl.yaml").write_text("run: {command: ./run.sh}")


@pytest.fixture
def notes(tmp_path, monkeypatch):
    """The working directory is a repository with one commit. Reads what the program noted."""
    monkeypatch.setenv("NOTES", str(tmp_path))
    write_project("project")
    monkeypatch.chdir("project")
    git("init")
    commit()
    return lambda name: (tmp_path / name).read_text().split()


def test_an_uncommitted_slowdown_is_found_through_drift(cubectl, notes):
    Path("cost").write_text("1100\n")
    result = cubectl("compare", "HEAD", "--json")
    assert (result.status, result.json["paired"], result.json["new_runs"]) == (1, True, 6)
    assert result.json["kernels"][0]["change"] == pytest.approx(0.1, abs=0.002)
    assert "".join(cost[1] for cost in notes("order")[2:]) == "011010011001"
    assert "the program's own output" in result.stderr
    runs = (result.json[side]["name"] for side in ("base", "new"))
    assert cubectl("profile", "diff", *runs, "--json").json["base_runs"] == 6
    assert Path("runs/latest").resolve() == Path(result.json["new"]["name"]).resolve()


def test_no_change_passes_and_a_second_call_builds_nothing(cubectl, notes):
    assert cubectl("compare", "HEAD").status == 0
    assert len(notes("builds")) == 2
    assert cubectl("compare", "HEAD", "--format", "markdown").stdout.startswith(
        "**Verdict: nothing"
    )
    assert len(notes("builds")) == 2


def test_the_repository_is_only_read(cubectl, notes):
    for step in ("commit", "stash", "add", None):
        Path("cost").write_text(f"{1000 + len(step or '')}\n")
        commit() if step == "commit" else step and git(step, *(["cost"] if step == "add" else []))

    def state():
        files = (path for path in Path().rglob("*") if path.parts[0] not in ("runs", "target"))
        return {
            path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files if path.is_file()
        }

    before = state()
    assert cubectl("compare", "HEAD~1", "--repeat", "3").status == 0
    assert state() == before


def test_another_revision_replaces_the_first(cubectl, notes):
    Path("cost").write_text("2000\n")
    commit()
    assert [cubectl("compare", rev, "--repeat", "4").status for rev in ("HEAD", "HEAD~1")] == [0, 1]


def test_a_project_in_a_subfolder_of_a_submodule(cubectl, notes, monkeypatch):
    write_project("../library/app")
    git("init", folder="../library")
    commit("../library")
    git("submodule", "add", "../library", "vendor")
    commit()
    monkeypatch.chdir("vendor/app")
    Path("cost").write_text("2000\n")
    commit()
    assert cubectl("compare", "HEAD~1", "--repeat", "4").status == 1
    monkeypatch.chdir("../..")
    command = ["sh", "-c", "cd vendor/app && ./run.sh"]
    monkeypatch.setenv("CUBECTL_COMPARE__REVISION", "HEAD")
    assert cubectl("compare", "--repeat", "4", "--", *command).status == 1


def test_the_sides_share_neither_a_program_nor_a_build(cubectl, notes, monkeypatch, tmp_path):
    monkeypatch.setenv("CARGO_TARGET_DIR", str(tmp_path / "shared"))
    Path("run.sh").write_text(PROGRAM.replace("(200 +", "(400 +"))
    assert cubectl("compare", "HEAD", "--repeat", "4", "--", Path("run.sh").resolve()).status == 1
    assert len(notes("builds")) == 2


def test_the_base_gets_untracked_config_and_path_dependencies(cubectl, notes):
    Path("../sibling").mkdir()
    Path("../sibling/lib.rs").touch()
    Path("Cargo.toml").write_text('[dependencies]\nsibling = { path = "../sibling" }')
    commit()
    Path("cubecl.toml").write_text("[compilation]\n")
    build = "ls cubecl.toml ../sibling/lib.rs"
    assert cubectl("compare", "HEAD", "--repeat", "3", "--build", build).status == 0


def test_the_time_limit_and_the_output_folder(cubectl, notes):
    result = cubectl("compare", "HEAD", "--time-limit", "0s", "-o", "../out", "--json")
    assert (result.json["new_runs"], sorted(os.listdir("../out"))) == (4, ["base", "new"])
    record = json.loads(Path("../out/base/run.json").read_text())
    assert (record["commit"], record["dirty"]) == (git("rev-parse", "HEAD").strip(), False)
    assert cubectl("compare", "HEAD", "-o", "../out").status == 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nowhere"], "unknown revision nowhere"),
        ([], "name REV"),
        (["HEAD"], "revision HEAD: the program ended with status 9"),
        (["HEAD~1", "--", "./untracked.sh"], "revision HEAD~1: cannot start"),
        (["HEAD~1", "--build", "false"], "the working tree: the build ended with status 1"),
        (["HEAD~1", "--repeat", "1", "--", "true"], "no kernel timings"),
    ],
)
def test_what_cannot_be_compared_is_status_2(cubectl, notes, arguments, words):
    Path("cost").write_text("crash")
    commit()
    Path("cost").write_text("1000\n")
    Path("untracked.sh").symlink_to("run.sh")
    result = cubectl("compare", *arguments)
    assert (result.status, words in result.stderr) == (2, True)


def test_outside_a_repository(cubectl):
    result = cubectl("compare", "HEAD", "--", "true")
    assert (result.status, "git repository" in result.stderr) == (2, True)


def test_the_pull_request_workflow(notes):
    Path("cost").write_text("2000\n")
    commit()
    workflow = yaml.safe_load((ROOT / "configs" / "github-workflow-compare.yml").read_text())
    steps = {step.get("name"): step.get("run") for step in workflow["jobs"]["compare"]["steps"]}
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "GITHUB_STEP_SUMMARY": "summary.md"}
    scripts = (["bash", "-ec", steps[name]] for name in ("Compare", "Explain"))
    assert [subprocess.run(script, env=environment).returncode for script in scripts] == [1, 0]
    assert "| slower |" in Path("summary.md").read_text()
    assert "Worse than the base" in Path("report.html").read_text()


# A real build: `app` is compiled from app.c, and logs the cost that it was compiled with.
SOURCE = """#include <stdio.h>
#include <stdlib.h>
int main(void) {
    FILE *log = fopen(getenv("CUBECL_DEBUG_LOG"), "a");
    for (int n = 0; n < 5; n++) fprintf(log, "| %dns | Hot\\n", COST);
    return 0;
}
"""
BUILD = """#!/bin/sh
[ "$1" = --target-dir ] && CARGO_TARGET_DIR=$2
[ -z "$CARGO_TARGET_DIR" ] && [ -f .cargo/config.toml ] &&
    CARGO_TARGET_DIR=$(cut -s -d'"' -f2 .cargo/config.toml)
mkdir -p "${CARGO_TARGET_DIR:=target}"
[ "$CARGO_TARGET_DIR/app" -nt app.c ] || cc app.c -o "$CARGO_TARGET_DIR/app"
"""


def set_cost(ns):
    Path("app.c").write_text(SOURCE.replace("COST", str(ns)))


@pytest.fixture
def compiled(notes, tmp_path):
    """Returns a folder outside the repository."""
    Path("build.sh").write_text(BUILD)
    Path("build.sh").chmod(0o755)
    Path("cubectl.yaml").write_text("run: {timer: log}\ncompare: {repeat: 3}")
    set_cost(1000)
    commit()
    (tmp_path / "outside").mkdir()
    return tmp_path / "outside"


def ruling(result):
    found = result.json["ruling"]
    return result.status, [reason["kind"] for reason in found["reasons"]][:1]


@pytest.mark.parametrize(
    "way", ["flag", "variable", "link", "config", "absolute", "on PATH", "changes directory"]
)
def test_the_base_runs_its_own_build(cubectl, compiled, monkeypatch, way):
    build, command = "./build.sh", [compiled / "app"]
    if way == "flag":
        build += f" --target-dir {compiled}"
    elif way == "variable":
        monkeypatch.setenv("CARGO_TARGET_DIR", str(compiled))
    elif way == "link":
        Path("target").symlink_to(compiled)
        git("add", "--force", "target")
        command = ["target/app"]
    elif way == "config":
        Path(".cargo").mkdir()
        Path(".cargo/config.toml").write_text(f'[build]\ntarget-dir = "{compiled}"\n')
    elif way == "absolute":
        command = [Path("target/app").absolute()]
    elif way == "on PATH":
        monkeypatch.setenv("PATH", f"{Path('target').absolute()}:{os.environ['PATH']}")
        command = ["app"]
    else:
        command = ["sh", "-c", f"cd {Path.cwd()} && target/app"]
    git("add", "-A")
    git("commit", "--allow-empty", "-m", "change")
    set_cost(2000)
    result = cubectl("compare", "HEAD", "--json", "--build", build, "--", *command)
    assert ruling(result) == (1, ["kernel"])


@pytest.mark.parametrize("way", ["installed", "copied back", "directory from a variable"])
def test_one_build_on_both_sides_is_no_pass(cubectl, compiled, monkeypatch, way):
    monkeypatch.setenv("OUT", str(compiled))
    monkeypatch.setenv("PROJECT", str(Path.cwd()))
    build, command = {
        "installed": ("./build.sh && cp target/app $OUT", "$OUT/app"),
        "copied back": ("test -e $OUT/app || cc app.c -o $OUT/app; cp $OUT/app .", "./app"),
        "directory from a variable": ("./build.sh", "cd $PROJECT && target/app"),
    }[way]
    words = ["compare", "HEAD", "--json", "--build", f"sh -c '{build}'", "--", "sh", "-c", command]
    set_cost(2000)
    assert ruling(cubectl(*words)) == (2, ["same_build"])
    set_cost(1000)
    assert ruling(cubectl(*words)) == (0, [])


def test_a_program_of_the_system_is_the_same_for_both_sides(cubectl, compiled):
    set_cost(2000)
    result = cubectl("compare", "HEAD", "--json", "--no-profile", "--", "sleep", "0.1")
    assert ruling(result) == (2, ["unknown_build"])


def test_a_change_that_leaves_the_program_alone_passes(cubectl, compiled):
    Path("cost").write_text("not compiled")
    result = cubectl("compare", "HEAD", "--json", "--build", "./build.sh", "--", "target/app")
    assert ruling(result) == (0, [])


def test_a_program_that_an_earlier_call_built_is_not_reused(cubectl, compiled):
    assert cubectl("compare", "HEAD", "--build", "./build.sh", "--", "target/app").status == 0
    set_cost(2000)
    result = cubectl("compare", "HEAD", "--", "target/app")
    assert (result.status, "revision HEAD: cannot start" in result.stderr) == (2, True)


def test_nothing_is_deleted_through_a_link(cubectl, notes, tmp_path):
    config = tmp_path / "dotfiles" / "config.toml"
    config.parent.mkdir()
    config.write_text("[build]\n")
    Path(".cargo").symlink_to(config.parent)
    commit()
    Path(".cargo").unlink()
    assert cubectl("compare", "HEAD", "--repeat", "3").status == 0
    assert config.read_text() == "[build]\n"


@pytest.mark.parametrize("place", ["../patched", "target/patched"])
def test_a_relative_patch_in_cargo_s_config(cubectl, notes, place):
    Path(place).mkdir(parents=True)
    Path(place, "Cargo.toml").touch()
    Path(".cargo").mkdir()
    Path(".cargo/config.toml").write_text(f'[patch.crates-io]\nlib = {{ path = "{place}" }}')
    result = cubectl("compare", "HEAD", "--repeat", "3", "--build", f"ls {place}/Cargo.toml")
    assert result.status == 0


def test_the_cache_of_a_repository_that_is_gone_is_removed(cubectl, notes, monkeypatch):
    cache = Path(os.environ["XDG_CACHE_HOME"], "cubectl-compare")
    assert cubectl("compare", "HEAD", "--repeat", "1").status == 0
    (first,) = cache.iterdir()
    Path("../project").rename("../moved")
    assert cubectl("compare", "HEAD", "--repeat", "1").status == 0
    assert (first.exists(), len(os.listdir(cache))) == (False, 1)


def test_the_time_limit_passes_nothing_that_is_not_settled(cubectl, notes):
    noisy = PROGRAM.replace('"$NOTES/order"))', '"$NOTES/order") % 3 * 30)')
    Path("run.sh").write_text(noisy)
    commit()
    Path("cost").write_text("1020\n")
    result = cubectl("compare", "HEAD", "--time-limit", "0s", "--json")
    assert (result.status, result.json["gate"]) == (1, "undecided")


def test_check_passes_only_a_run_of_the_present_tree(cubectl, notes):
    assert cubectl("run", "--repeat", "3", "--timer", "log").status == 0
    cubectl("profile", "export", "--format", "baseline", "-o", "base.json")
    Path("cubectl.yaml").write_text("run: {command: ./run.sh}\nprofile: {baseline: base.json}")
    Path("README.md").write_text("prose")
    commit()
    Path("output.txt").write_text("not tracked")
    assert cubectl("check").status == 0
    Path("cost").write_text("9000\n")
    git("commit", "-am", "slower")
    for command in ("check", "profile check", "profile diff --check"):
        result = cubectl(*command.split())
        assert (result.status, "cost changed since" in result.stdout + result.stderr) == (2, True)
    assert cubectl("profile", "check", "runs/latest").status == 0


def test_check_refuses_a_binary_that_is_older_than_its_source(cubectl, compiled):
    Path("cubectl.yaml").write_text("profile: {budgets: [{kernel: Hot, max_median: 1500ns}]}")
    subprocess.run(["./build.sh"], check=True)
    Path("target/app.d").write_text(f"{Path('target/app').absolute()}: {Path('app.c').absolute()}")
    set_cost(9000)
    os.utime("target/app", (1000, 1000))
    os.utime("app.c", (2000, 2000))
    assert cubectl("run", "--timer", "log", "--", "target/app").status == 0
    result = cubectl("check")
    assert (result.status, "not built again after app.c" in result.stdout) == (2, True)


def test_an_edit_that_leaves_cargo_s_binary_as_it_was_passes(cubectl, compiled):
    Path("app.c").write_text(Path("app.c").read_text() + "// A comment.\n")
    build = "sh -c './build.sh && echo \"$PWD/target/app: $PWD/app.c\" > target/app.d'"
    result = cubectl("compare", "HEAD", "--json", "--build", build, "--", "target/app")
    assert ruling(result) == (0, [])


def test_the_base_starts_from_the_builds_of_downloaded_crates(cubectl, compiled, tmp_path):
    lock = '[[package]]\nname = "app"\n[[package]]\nname = "burn"\nsource = "registry+x"\n'
    Path("Cargo.lock").write_text(lock)
    git("add", "Cargo.lock")
    git("commit", "-m", "lock")
    profiles = "target/release", "target/cubectl-origins/release"
    for profile, unit in product(profiles, ("app-01", "burn-02")):
        Path(profile, ".fingerprint", unit).mkdir(parents=True)
    checkout = Checkout.of("HEAD", tmp_path / "checkouts")
    with checkout.held(print):
        Relocation(checkout, []).seed_build()
    for profile in profiles:
        copied = (checkout.folder / profile / ".fingerprint").iterdir()
        assert [unit.name for unit in copied] == ["burn-02"]
