"""What a run proves: which programs ran, in which tree, under which timer, and what was lost."""

import os
import re
import stat
import subprocess
from pathlib import Path

import pytest

from cubectl.workflow.runs.run_record import read_record
from cubectl.workflow.runs.tree import changed_since
from tests.probes.mock_cuda import machine, program
from tests.support import find_oracle

LAUNCH = 'echo "| 2ms        | Gelu | f32" >> "$CUBECL_DEBUG_LOG"'
# Asks for its log as CubeCL does, and keeps it open.
LOGGING = r"""#include <stdio.h>
#include <stdlib.h>
const char *api = API;
int main(void) {
  const char *log = getenv("CUBECL_DEBUG_LOG");
  printf("log: %s\n", log && *log == '/' ? "on" : log ? log : "unset");
  if (log && *log == '/') fputs("| 2ms        | Gelu | f32\n", fopen(log, "a"));
}"""


def latest():
    return read_record(Path("runs/latest"))


def compiled(name, api="hipModuleLaunchKernel", *flags):
    command = ["cc", f'-DAPI="{api}"', *flags, "-xc", "-", "-o", name]
    subprocess.run(command, input=LOGGING, text=True, check=True)
    return Path(name).resolve()


def script(name, text):
    Path(name).write_text(f"#!/bin/sh\n{text}\n")
    Path(name).chmod(0o755)
    return Path(name).resolve()


@pytest.mark.parametrize("flags", [[], ["--timer", "log"], ["--no-profile"], ["--count"]])
def test_every_timer_lists_what_ran_with_its_build_id(cubectl, oracle, flags):
    Path("bin").mkdir()
    built = compiled("bin/app", "none", "-Wl,--build-id")
    plain = compiled("plain", "none", "-Wl,--build-id=none")
    inner, outer = script("inner", "./plain"), script("outer", "sh inner; cd bin; ./app; rm app")
    [build_id] = re.findall(r"Build ID: (\w+)", oracle("readelf", "-n", built))
    assert cubectl("run", *flags, "--", "./outer").status == 0
    found = {Path(one.path): one for one in latest().repeats[0].executables}
    assert (found[built].build_id, found[built].cwd) == (f"gnu:{build_id}", str(built.parent))
    for path in (plain, inner, outer):
        assert found[path].build_id == f"sha256:{oracle('sha256sum', path).split()[0]}"
    assert found[built].used_gpu == (flags in ([], ["--timer", "log"]))
    assert not found[outer].used_gpu


def test_without_a_compiler_the_log_is_the_timer_and_the_command_is_listed(cubectl, monkeypatch):
    app = compiled("app", "vkGetInstanceProcAddr")
    monkeypatch.setenv("CC", "no-such-compiler")
    result = cubectl("run", "--", app)
    assert ("log: on" in result.stdout, "misreads short kernels" in result.stderr) == (True, True)
    assert [one.path for one in latest().repeats[0].executables] == [str(app)]


def test_auto_keeps_the_log_off_only_where_a_probe_can_see_the_program(cubectl, monkeypatch):
    on_vulkan, on_hip = compiled("vulkan", "vkGetInstanceProcAddr"), compiled("hip")

    def log_in(app):
        return re.findall(r"log: (\w+)", cubectl("run", "--", app).stdout)

    assert (log_in(on_vulkan), set(latest().repeats[0].files)) == (["unset"], {"probe"})
    assert (log_in(on_hip), set(latest().repeats[0].files)) == (["on"], {"log"})
    Path("cubecl.toml").write_text('profiling.logger.level = "medium"')
    assert log_in(on_vulkan) == ["0"]
    for name, value in {"BURN_DEVICE": "cpu", "CUBECL_DEBUG_OPTION": "profile"}.items():
        with monkeypatch.context() as patch:
            patch.setenv(name, value)
            assert log_in(on_vulkan) == ["on"]


def test_a_bare_run_gives_the_timeline_s_verdict(cubectl):
    code = "launch = load('k'); print('started'); [(launch(), time.sleep(0.01)) for _ in range(9)]"
    printed = machine().cubectl("run", "--", *program(code)).stdout
    verdict = cubectl("profile", "timeline", "--json").json["verdict"]["text"]
    assert (printed.count("started"), verdict in printed) == (1, True)


def test_work_that_only_the_log_saw_is_a_loss_beside_a_probe():
    machine().cubectl("run", "--", "sh", "-c", f'{LAUNCH}; "$@"', "sh", *program("load('k')()"))
    [loss] = latest().repeats[0].losses
    assert "log was on beside the probe" in loss


def test_the_time_of_cargo_s_build_is_not_the_program_s(cubectl, monkeypatch):
    Path("src").mkdir()
    Path("Cargo.toml").write_text('[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"')
    Path("src/main.rs").write_text('fn main() { println!("ran"); }')
    Path("build.rs").write_text("fn main() { std::thread::sleep(std::time::Duration::new(2, 0)) }")
    result = cubectl("run", "--", find_oracle("cargo"), "run", "--offline")
    [repeat] = latest().repeats
    assert (result.stdout.count("ran\n"), repeat.build_ns > 2 * 10**9) == (1, True)
    assert repeat.wall_ns < repeat.build_ns
    assert str(Path("target/debug/app").resolve()) in [one.path for one in repeat.executables]


@pytest.mark.parametrize(
    "leaving", ["os._exit(0)", "os.execvp('true', ['true'])", "ctypes.CDLL(None).quick_exit(0)"]
)
def test_a_worker_that_leaves_without_exit_handlers_loses_nothing(leaving):
    result = machine().cubectl("run", "--json", "--", *program(f"load('k')(times=7); {leaving}"))
    assert ('"launches": 7' in result.stdout, latest().repeats[0].is_whole) == (True, True)


@pytest.mark.parametrize(
    ("worker", "variables", "words"),
    [
        ("load('k')(); os.kill(os.getpid(), 9)", {}, "was killed or outlived the run"),
        ("load('k')(); load('unreadable')(); load('k')(times=3)", {}, "the probe dropped"),
        ("pass", {"MOCK_FAIL": "cuptiSubscribe", "MOCK_ERROR": "39"}, "MULTIPLE_SUBSCRIBERS"),
    ],
)
def test_each_loss_is_in_the_record_and_keeps_a_run_from_being_a_baseline(
    cubectl, worker, variables, words
):
    Path("worker.py").write_text(program(worker)[-1])
    main = program("load('main')()")
    command = ["sh", "-c", '"$1" -S worker.py; MOCK_FAIL= "$@"', "sh", *main]
    assert machine().cubectl("run", "--", *command, **variables).returncode == 0
    [loss] = latest().repeats[0].losses
    assert words in loss
    assert cubectl("profile", "export", "--format", "baseline").status == 2


def test_an_orphan_is_a_loss_and_writes_into_no_run():
    os.mkfifo("up"), os.mkfifo("go"), os.mkfifo("done")
    Path("orphan.py").write_text(
        program("open('up', 'w').close(); open('go').read(); load('late')()")[-1]
    )
    line = '("$1" -S orphan.py; echo > done) >/dev/null 2>&1 & cat up; "$@"'
    machine().cubectl("run", "-o", "run", "--", "sh", "-c", line, "sh", *program("load('k')()"))
    before = {path: path.read_bytes() for path in Path("run").iterdir()}
    Path("go").write_text("")
    Path("done").read_text()
    assert {path: path.read_bytes() for path in Path("run").iterdir()} == before
    assert "outlived" in latest().repeats[0].losses[0]


def test_a_log_is_not_copied_when_its_repeat_ends(cubectl):
    result = cubectl("run", "--", "sh", "-c", f'{LAUNCH}; stat -Lc %i "$CUBECL_DEBUG_LOG"')
    assert int(result.stdout.split()[0]) == Path("runs/latest/run-1.log").stat().st_ino


def test_the_tree_is_known_by_its_content(cubectl, oracle):
    def commit():
        oracle("git", "add", "--all")
        oracle("git", "-c", "user.name=t", "-c", "user.email=t@t", "commit", "-qm", "t")

    oracle("git", "init", "--quiet")
    for name in ("clean.rs", "edited.rs", "deleted.rs"):
        Path(name).write_text("1")
    commit()
    Path("edited.rs").write_text("2")
    Path("deleted.rs").unlink()
    Path("new µ.rs").write_text("1")
    cubectl("run", "-o", "x", "--", "sh", "-c", "echo > Cargo.lock")
    assert changed_since(latest()) == []
    commit()
    assert changed_since(latest()) == []
    for name in ("clean.rs", "edited.rs", "deleted.rs", "other.rs"):
        Path(name).write_text("3")
    commit()
    assert changed_since(latest()) == ["clean.rs", "deleted.rs", "edited.rs", "other.rs"]


def test_runs_are_private_and_ignore_themselves(cubectl, oracle):
    oracle("git", "init", "--quiet")
    cubectl("run", "--", "sh", "-c", LAUNCH)
    run = Path("runs/latest").resolve()
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [run, *run.iterdir()]} == {0}
    assert oracle("git", "status", "--porcelain") == ""


def test_a_folder_of_runs_that_holds_the_user_s_files_is_not_ignored(cubectl, monkeypatch):
    Path("main.rs").touch()
    monkeypatch.setenv("CUBECTL_RUN__FOLDER", ".")
    cubectl("run", "--", "true")
    assert not Path(".gitignore").exists()


def test_a_first_run_in_another_folder_is_the_latest(cubectl):
    cubectl("run", "-o", "x", "--", "sh", "-c", LAUNCH)
    assert cubectl("profile", "summary", "--json").json["launches"] == 1


def test_bare_summary_reads_the_latest_run_and_not_its_copy_in_the_user_s_log(cubectl, monkeypatch):
    monkeypatch.setenv("CUBECL_DEBUG_LOG", "own.log")
    for _ in range(2):
        cubectl("run", "--", "sh", "-c", LAUNCH)
    assert Path("own.log").read_text().count("Gelu") == 2
    assert cubectl("profile", "summary", "--json").json["launches"] == 1
