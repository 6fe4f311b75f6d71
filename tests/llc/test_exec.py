import os
import signal
import subprocess

from tests.llc.trees import linux_only, put
from tests.support import CUBECTL

pytestmark = linux_only


def test_the_command_gets_the_mask_its_arguments_and_default_signals(cpus):
    script = 'grep -E "Cpus_allowed_list|SigIgn" /proc/self/status; echo "$@"; exit 7'
    command = [
        *CUBECTL,
        "llc",
        "exec",
        "--rank",
        "3",
        "--",
        "sh",
        "-c",
        script,
        "sh",
        "--json",
        "--",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    _, ignored, _, allowed, *arguments = done.stdout.split()
    assert (done.returncode, allowed, arguments) == (7, str(cpus[1]), ["--json", "--"])
    assert not int(ignored, 16) & (1 << signal.SIGPIPE - 1 | 1 << signal.SIGXFSZ - 1)
    assert f"domain 1 (L3, 32.0 MiB), CPUs {cpus[1]}: rank 3 over 2 domains" in done.stderr


def test_a_dry_run_of_the_configured_command(cubectl, cpus, tmp_path):
    (tmp_path / "cubectl.yaml").write_text("run:\n  command: touch made\nllc:\n  domain: 1\n")
    answer = cubectl("llc", "exec", "--dry-run", "--json").json
    assert (answer["domain"], answer["command"]) == (1, ["touch", "made"])
    assert os.sched_getaffinity(0) == set(cpus)
    assert not os.path.exists("made")


def test_one_cpu_needs_force(cubectl, cpus, monkeypatch):
    monkeypatch.delenv("CUBECTL_LLC__FORCE")
    refused = cubectl("llc", "exec", "--dry-run", "true")
    assert (refused.status, "--force" in refused.stderr) == (2, True)
    assert cubectl("llc", "exec", "--dry-run", "--force", "true").status == 0


def test_without_cache_information_the_command_is_left_as_it_is(cubectl, tmp_path):
    put(tmp_path, "devices/system/cpu/cpu0", online=1)
    answer = cubectl("llc", "exec", "--sysroot", tmp_path, "--dry-run", "--json", "true").json
    assert answer["domain"] is None


def test_a_command_that_does_not_exist(cpus):
    done = subprocess.run([*CUBECTL, "llc", "exec", "no-such"], capture_output=True, text=True)
    assert done.returncode == 2
    assert "no-such: cannot start it: No such file" in done.stderr
