import json
import os
import signal
import subprocess
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from cubectl.llc.follower import Follower, FollowOptions
from cubectl.llc.procfs import Process, Thread
from cubectl.llc.roles import find_servers
from cubectl.llc.sysfs import read_topology
from cubectl.llc.watch import Watch
from tests.llc.processes import PROGRAM, Program, eventually, mask
from tests.llc.trees import build_tree, linux_only
from tests.support import CUBECTL

pytestmark = linux_only


class Log(list):
    def of(self, kind):
        return [(event.tid, event.domain) for event in self if event.kind == kind]


@contextmanager
def following(pid, **options):
    log = Log()
    topology = read_topology(Path(os.environ["CUBECTL_LLC__SYSROOT"]))
    follower = Follower(topology, FollowOptions(force=True, **options), log.append)
    thread = threading.Thread(target=follower.run, args=[pid])
    thread.start()
    try:
        yield log
    finally:
        follower.stop()
        thread.join()


def start_issuer(program, cpu, name="decode"):
    issuer = program("busy", name)
    os.sched_setaffinity(issuer, [cpu])
    return issuer


def test_the_server_follows_and_its_namesakes_do_not(program, cpus):
    server = program("idle", "DSD-0-0")
    elder = program("spawn", server, "-")
    start_issuer(program, cpus[1], "llvmpipe-0")
    issuer = start_issuer(program, cpus[0])
    with following(program.pid) as log:
        eventually(lambda: mask(server) == {cpus[0]})
        heir = program("spawn", server, "-")
        eventually(lambda: mask(heir) == set(cpus))
        os.sched_setaffinity(issuer, cpus[1:])
        eventually(lambda: mask(server) == {cpus[1]})
        assert mask(elder) == set(cpus)
        last_heir = program("spawn", server, "-")
    assert log.of("moved") == [(server, 0), (server, 1)]
    assert log.of("issuer") == [(issuer, None)]
    assert [mask(server), mask(last_heir), mask(issuer)] == [set(cpus), set(cpus), {cpus[1]}]


@contextmanager
def sampled_by_hand(pid, issuer):
    """A follower without its clock, so that a busy machine cannot change what it sees."""
    options = FollowOptions(issuer=str(issuer), force=True)
    with closing(Watch(Process(pid), read_topology(Path("tree")), options, lambda *_: 0)) as watch:
        watch.survey()
        yield watch


def sample_on(cpu, watch, issuer, times=1):
    os.sched_setaffinity(issuer, [cpu])
    for _ in range(times):
        run_ns = watch.process.run_ns(issuer)
        eventually(lambda before=run_ns: watch.process.run_ns(issuer) > before)
        watch.sample()


def assert_only_the_eighth_sample_moves(pid, server, issuer, cpus):
    home, away = cpus
    with sampled_by_hand(pid, issuer) as watch:
        for cpu, times in [(home, 1), (away, 7)] * 3:
            sample_on(cpu, watch, issuer, times)
            assert mask(server) == {home}
        sample_on(away, watch, issuer)
        assert mask(server) == {away}


def test_an_issuer_that_alternates_causes_no_move_and_the_eighth_sample_does(program, cpus):
    server, issuer = program("idle", "DSD-0-0"), start_issuer(program, cpus[0])
    assert_only_the_eighth_sample_moves(program.pid, server, issuer, cpus)


def test_a_streak_keeps_the_full_rate_while_the_issuer_sleeps(program, cpus):
    program("idle", "DSD-0-0")
    issuer = start_issuer(program, cpus[0])
    with sampled_by_hand(program.pid, issuer) as watch:
        sample_on(cpus[0], watch, issuer)
        assert not watch.sample()
        sample_on(cpus[1], watch, issuer)
        program("rest", issuer)
        program.wait_until_asleep(issuer)
        assert [watch.sample() for _ in range(4)] == [True] * 4


def test_a_sleeping_issuer_gives_no_samples(program, cpus):
    server, sleeper = program("idle", "DSD-0-0"), program("idle", "decode")
    program.wait_until_asleep(sleeper)
    with sampled_by_hand(program.pid, sleeper) as watch:
        for _ in range(10):
            watch.sample()
        assert (list(watch.servers), mask(server)) == ([server], set(cpus))


def test_a_thread_that_stays_busier_becomes_the_issuer(program, cpus):
    server, loader = program("idle", "DSD-0-0"), start_issuer(program, cpus[0], "loader")
    with following(program.pid) as log:
        eventually(lambda: mask(server) == {cpus[0]})
        program("rest", loader)
        decoder = start_issuer(program, cpus[1])
        eventually(lambda: mask(server) == {cpus[1]})
    assert log.of("issuer") == [(loader, None), (decoder, None)]


def test_burns_fusion_thread_and_the_server_move_as_one(program, cpus):
    server, fusion = program("idle", "DSD-0-0"), program("idle", "DSU-0-0")
    issuer = start_issuer(program, cpus[0])
    with following(program.pid) as log:
        eventually(lambda: mask(server) == mask(fusion) == {cpus[0]})
        os.sched_setaffinity(issuer, cpus[1:])
        eventually(lambda: mask(server) == {cpus[1]})
    assert log.of("moved")[-2:] == [(fusion, 1), (server, 1)]


def test_a_fusion_thread_that_is_pinned_draws_the_server(program, cpus):
    server, fusion = program("idle", "DSD-0-0"), start_issuer(program, cpus[1], "DSU-0-0")
    start_issuer(program, cpus[0])
    with following(program.pid) as log:
        eventually(lambda: mask(server) == {cpus[1]})
    assert (log.of("confined"), log.of("moved")) == ([(fusion, None)], [(server, 1)])


def test_named_threads_win_and_a_dry_run_moves_none(program, cpus):
    program("idle", "DSD-0-0")
    server = program("idle", "render")
    start_issuer(program, cpus[0])
    issuer = start_issuer(program, cpus[1], "other")
    with following(program.pid, server="rend*", issuer=str(issuer), dry_run=True) as log:
        assert eventually(lambda: log.of("moved")) == [(server, 1)]
        assert mask(server) == set(cpus)


def test_show_says_whether_they_are_apart(cubectl, program, cpus):
    server, issuer = start_issuer(program, cpus[1], "DSD-0-0"), start_issuer(program, cpus[0])
    program("spawn", server, "-")
    shown = cubectl("llc", "show", "--pid", program.pid, "--json").json["process"]
    assert shown["servers"] == [
        {"tid": server, "name": "DSD-0-0", "issuer_tid": issuer, "apart": True}
    ]
    assert [thread["role"] for thread in shown["threads"]] == [None, "server", "issuer", None]
    os.sched_setaffinity(issuer, cpus[1:])
    assert "is under the same cache as" in cubectl("llc", "show", "--pid", program.pid).stdout


def test_the_oldest_of_each_name_is_the_server_even_after_ids_wrap():
    births = [
        (900, "app", 1),
        (32767, "DSD-0-0", 5),
        (301, "DSD-0-0", 5),
        (302, "DSD-0", 5),
        (303, "Device-5-429496", 6),
    ]
    threads = [Thread(tid, name, "S", 1, 0, start, 0) for tid, name, start in births]
    assert [thread.tid for thread in find_servers(threads)] == [32767, 303]


def follow_command(pid):
    command = [*CUBECTL, "llc", "follow", "--pid", str(pid), "--json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP"])
def test_a_signal_restores_the_mask(program, cpus, name):
    if signal.getsignal(signal.Signals[name]) == signal.SIG_IGN:
        pytest.skip(f"{name} is ignored in this job")
    server = program("idle", "DSD-0-0")
    start_issuer(program, cpus[1])
    follower = follow_command(program.pid)
    eventually(lambda: mask(server) == {cpus[1]})
    follower.send_signal(signal.Signals[name])
    stdout, stderr = follower.communicate(timeout=20)
    assert (follower.returncode, json.loads(stdout)["moves"], mask(server)) == (0, 1, set(cpus))
    assert f"moved server DSD-0-0 ({server}) to domain 1, CPUs {cpus[1]}" in stderr


def test_it_stands_back_when_the_program_places_its_own_server(cubectl, program, cpus):
    server = program("idle", "DSD-0-0")
    start_issuer(program, cpus[1])

    def place():
        eventually(lambda: mask(server) == {cpus[1]})
        os.sched_setaffinity(server, cpus[:1])

    threading.Thread(target=place).start()
    result = cubectl("llc", "follow", "--pid", program.pid, "--json")
    kinds = [event["kind"] for event in result.json["events"]]
    assert (result.status, kinds) == (0, ["server", "issuer", "moved", "stood-back"])
    assert mask(server) == {cpus[0]}


def test_eperm_is_status_3(cubectl, program, cpus, monkeypatch):
    def refuse(*_):
        raise PermissionError

    program("idle", "DSD-0-0")
    start_issuer(program, cpus[1])
    with monkeypatch.context() as patch:
        patch.setattr(os, "sched_setaffinity", refuse)
        result = cubectl("llc", "follow", "--pid", program.pid)
    assert (result.status, "CAP_SYS_NICE" in result.stderr) == (3, True)


def test_it_ends_with_the_process_and_says_that_there_was_no_server(cubectl, program, monkeypatch):
    def end_after_the_first_survey(*_):
        program.process.stdin.close()

    monkeypatch.setattr(Watch, "sample", end_after_the_first_survey)
    result = cubectl("llc", "follow", "--pid", program.pid)
    assert (result.status, "no server thread was seen" in result.stderr) == (0, True)


def test_a_grandchild_is_followed_and_the_status_is_the_commands(cpus):
    launcher = ["sh", "-c", '"$@"; exit 9', "sh", *PROGRAM]
    program = Program([*CUBECTL, "llc", "follow", "--", *launcher])
    try:
        start_issuer(program, cpus[1])
        server = program("idle", "DSD-4-0")
        eventually(lambda: mask(server) == {cpus[1]})
    finally:
        assert program.end() == 9


def test_a_signal_is_passed_on_to_the_command(cpus):
    program = Program([*CUBECTL, "llc", "follow", "--", *PROGRAM])
    server = program("idle", "DSD-4-0")
    start_issuer(program, cpus[0])
    eventually(lambda: mask(server) == {cpus[0]})
    program.process.terminate()
    assert program.process.wait(20) == program.end() == 128 + signal.SIGTERM


def test_one_domain_is_a_plain_answer_and_tiny_ones_are_refused(
    cubectl, program, cpus, tmp_path, monkeypatch
):
    monkeypatch.delenv("CUBECTL_LLC__FORCE")
    refused = cubectl("llc", "follow", "--", "touch", "started")
    assert (refused.status, os.path.exists("started")) == (2, False)
    monkeypatch.setenv("CUBECTL_LLC__SYSROOT", str(build_tree(tmp_path / "one", (3, 64, cpus))))
    result = cubectl("llc", "follow", "--pid", program.pid)
    assert (result.status, "share one last-level cache" in result.stderr) == (0, True)
    assert cubectl("llc", "follow", "sh", "-c", "exit 5").status == 5


@pytest.mark.real
def test_the_real_server_follows_its_issuer(cubecl_app, cpus):
    app = subprocess.Popen([cubecl_app.binary, "--steps", "1000000", "--no-tune"])
    try:
        with following(app.pid) as log:
            [(server, _)] = eventually(lambda: log.of("server"), 60)
            for domain in (0, 1, 0):
                os.sched_setaffinity(app.pid, [cpus[domain]])
                eventually(lambda cpu=cpus[domain]: mask(server) == {cpu}, 60)
            names = {
                int(c.parent.name): c.read_text()
                for c in Path(f"/proc/{app.pid}/task").glob("*/comm")
            }
            namesakes = [tid for tid, name in names.items() if name == names[server]]
            assert (namesakes[0], len(namesakes) > 1) == (server, True)
            eventually(lambda: all(mask(tid) == set(cpus) for tid in namesakes[1:]))
        assert log.of("issuer") == [(app.pid, None)]
        assert mask(server) == set(cpus)
        assert_only_the_eighth_sample_moves(app.pid, server, app.pid, cpus)
    finally:
        app.kill()
        app.wait()
