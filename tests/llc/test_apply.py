import errno
import os
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cubectl.errors import InputError
from cubectl.llc import undo
from cubectl.llc.procfs import GONE, Process, Thread
from tests.llc.processes import Program, eventually, mask
from tests.llc.trees import linux_only
from tests.support import CUBECTL, find_oracle

pytestmark = linux_only
SAMPLE = Path(__file__).with_name("undo-v1.json")


@pytest.fixture
def apply(cubectl, program):
    return lambda *arguments: cubectl("llc", "apply", "--pid", program.pid, *arguments)


def distinct(program):
    return {frozenset(cpus) for cpus in program.masks().values()}


def records():
    return list(Path(os.environ["XDG_STATE_HOME"]).rglob("*.json"))


def test_apply_twice_then_restore_also_threads_born_between(apply, program, cpus):
    parent = program("idle", "worker")
    assert "moved 2 of 2 threads" in apply("--domain", 0).stdout
    assert distinct(program) == {frozenset(cpus[:1])}
    program("spawn", parent, "-")
    assert apply("--domain", 1, "--json").json["cpus"] == str(cpus[1])
    assert distinct(program) == {frozenset(cpus[1:])}
    program("spawn", parent, "-")
    assert "would restore 4 of 4" in apply("--restore", "--dry-run").stdout
    assert "restored 4 of 4 threads" in apply("--restore").stdout
    assert distinct(program) == {frozenset(cpus)}
    assert records() == []
    assert "restored 0 of 4" in apply("--restore").stdout


def test_a_dry_run_changes_and_saves_nothing(apply, program, cpus):
    [thread] = apply("--domain", 1, "--dry-run", "--json").json["threads"]
    assert (thread["outcome"], thread["after"]) == ("moved", str(cpus[1]))
    assert (mask(program.pid), records()) == (set(cpus), [])


def test_threads_by_id_or_by_an_awkward_name(apply, cubectl, program, cpus):
    odd, plain, other = (program("idle", name) for name in ("a)_b", "\x1b[2J", "other"))
    assert apply("--domain", 0, "--name", "a) b", "--json").json["threads"][0]["name"] == "a) b"
    assert "\\x1b[2J" in apply("--domain", 1, "--tid", plain).stdout
    assert [mask(tid) for tid in (odd, plain, other)] == [{cpus[0]}, {cpus[1]}, set(cpus)]
    shown = cubectl("llc", "show", "--pid", program.pid, "--json").json["process"]["threads"]
    assert (shown[1]["name"], shown[1]["allowed"]) == ("a) b", str(cpus[0]))
    assert apply("--restore", "--match", "a*").status == 0
    assert [mask(odd), mask(plain)] == [set(cpus), {cpus[1]}]
    assert "no thread named 'none'" in apply("--name", "none").stderr
    assert "has no thread" in apply("--tid", os.getpid()).stderr


def test_a_threads_own_mask_is_never_widened(apply, program, cpus):
    pinned, later = program("idle", "pinned"), program("idle", "later")
    os.sched_setaffinity(pinned, cpus[:1])
    assert "left alone: 1 thread with no allowed CPU" in apply("--domain", 1).stderr
    assert apply("--domain", 1, "--tid", pinned).status == 2
    os.sched_setaffinity(later, cpus[:1])
    assert "left alone: 1 thread placed by something else" in apply("--restore").stderr
    assert [mask(tid) for tid in (program.pid, pinned, later)] == [set(cpus), {cpus[0]}, {cpus[0]}]


def test_threads_born_meanwhile_are_covered(apply, program, cpus):
    for _ in range(3):
        program("breed", program("idle", "breeder"))
    time.sleep(0.2)
    for arguments, expected in [
        (("--domain", 0), cpus[:1]),
        (("--domain", 1), cpus[1:]),
        (("--restore",), cpus),
    ]:
        assert apply(*arguments, "--json").json["complete"]
        time.sleep(0.02)
        assert distinct(program) == {frozenset(expected)}


def test_what_the_kernel_made_of_the_mask_is_reported(apply, cpus, monkeypatch):
    monkeypatch.setattr(os, "sched_setaffinity", lambda *_: None)
    [thread] = apply("--domain", 0, "--json").json["threads"]
    assert (thread["outcome"], thread["after"]) == ("unchanged", thread["before"])


@pytest.mark.parametrize(
    ("code", "message"), [(errno.EPERM, "CAP_SYS_NICE"), (errno.EINVAL, "which may run on")]
)
def test_a_refusal_by_the_kernel_is_status_3(apply, monkeypatch, code, message):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    with monkeypatch.context() as patch:
        patch.setattr(os, "sched_setaffinity", refuse)
        result = apply("--domain", 0)
    assert (result.status, message in result.stderr, records()) == (3, True, [])


def test_a_caller_with_fewer_capabilities_gets_a_real_eperm(program):
    if os.geteuid() != 0:
        pytest.skip("only root can start a process that it may then not move")
    without = [find_oracle("setpriv"), "--bounding-set=-all", "--inh-caps=-all"]
    command = [*without, *CUBECTL, "llc", "apply", "--pid", str(program.pid), "--domain", "0"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 3
    assert f"not permitted to place the threads of process {program.pid}" in done.stderr


def test_ids_that_are_not_running_processes(cubectl, program):
    def error(pid):
        result = cubectl("llc", "apply", "--pid", pid, "--domain", 0)
        assert result.status == 2
        return result.stderr

    assert f"is a thread of process {program.pid}" in error(program("idle", "worker"))
    child = subprocess.Popen(["true"])
    eventually(lambda: b") Z" in Path(f"/proc/{child.pid}/stat").read_bytes())
    assert "has ended" in error(child.pid)
    child.wait()
    assert f"no process has the id {child.pid}" in error(child.pid)


def test_a_process_that_ends_during_the_move(apply, program, monkeypatch):
    real = os.sched_setaffinity
    with monkeypatch.context() as patch:
        patch.setattr(os, "sched_setaffinity", lambda *call: (program.end(), real(*call)))
        result = apply("--domain", 0)
    assert result.status == 2
    assert "ended while its threads were being placed" in result.stderr


def test_no_call_is_made_with_the_id_of_a_thread_that_has_ended(monkeypatch):
    child, calls = Program(), []
    with Process(child.pid) as process, process.open_thread(child.pid) as handle:
        child.end()
        monkeypatch.setattr(os, "sched_setaffinity", lambda *call: calls.append(call))
        with pytest.raises(GONE):
            handle.set_mask(frozenset([0]))
        assert (calls, process.tids()) == ([], [])


def test_the_record_of_an_earlier_process_with_this_id_is_not_used(apply, program, cpus):
    apply("--domain", 0)
    [path] = records()
    record = undo.read_record(path)
    path.rename(undo.record_path(path.parent, replace(record, start_ticks=record.start_ticks - 1)))
    assert "restored 0 of 1" in apply("--restore").stdout
    assert mask(program.pid) == {cpus[0]}


def test_version_1_of_the_record(tmp_path):
    record = undo.read_record(SAMPLE)
    assert record.threads[4250, 912] == undo.SavedMask(
        frozenset(range(16)), frozenset(range(8, 16))
    )
    undo.write_record(tmp_path / "again.json", record)
    assert undo.read_record(tmp_path / "again.json") == record
    for text, message in [('{"version": 2}', "of version 2"), ("[1", "not an undo record")]:
        (tmp_path / "other.json").write_text(text)
        with pytest.raises(InputError, match=message):
            undo.read_record(tmp_path / "other.json")


@given(st.binary(max_size=15) | st.text("() R1\n", max_size=15).map(str.encode))
def test_any_name_leaves_the_other_fields_alone(name):
    fields = " ".join(map(str, range(4, 53))).encode()  # Each holds its number in proc(5).
    thread = Thread.parse(b"7 (" + name + b") S " + fields + b"\n")
    assert thread == Thread(7, name.decode(errors="surrogateescape"), "S", 4, 14 + 15, 22, 39)
