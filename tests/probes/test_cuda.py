"""The CUDA probe and the shared writer, under a mock driver."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cubectl.errors import InputError
from cubectl.probes import building, cuda
from cubectl.probes.cupti import find_cupti
from cubectl.profile.model.launches import UNTIMED
from cubectl.profile.model.trace import CopyKind, HostWork
from cubectl.profile.readers.dispatch import read_launches
from cubectl.profile.readers.probe import HOST, ISSUED_COPY, ISSUED_LAUNCH, WINDOW, Kind
from cubectl.profile.readers.probe_blocks import iter_blocks
from tests.probes.mock_cuda import build_client, machine, program, real_cupti


@pytest.fixture
def probed(monkeypatch):
    """Runs a program under the probe, built with warnings as errors."""
    for name, value in machine().variables.items():
        monkeypatch.setenv(name, value)
    library = cuda.build_probe(find_cupti(os.environ, None), os.environ, building.STRICT_FLAGS)
    probe = {cuda.INJECTION: str(library), "CUBECTL_PROBE_FILE": os.path.abspath("probe")}
    return lambda code, **variables: machine().run(program(code), **probe | variables)


def recorded():
    with open("probe", "rb") as stream:
        return read_launches(stream)


def counts(trace):
    return {name.variant: (trace.variant_ids == n).sum() for n, name in enumerate(trace.variants)}


def test_records_launches_copies_memory_and_host_work(probed):
    result = probed("""
        address = ctypes.c_uint64()
        driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(4096))
        print(time.monotonic_ns())
        load("_Z5scaleIfEvPT_")(1234)
        driver.cuMemcpyDtoH_v2(None, address, ctypes.c_size_t(512))
        driver.cuMemFree_v2(address)
        print(time.monotonic_ns())
    """)
    trace = recorded()
    before, after = map(int, result.stdout.split())
    assert (result.stderr, trace.notes, trace.devices) == ("", (), {0: "Mock GPU"})
    assert counts(trace) == {"void scale<float>(float*)": 1}
    assert trace.durations_ns.tolist() == [1234]
    assert before < trace.starts_ns[0] < after
    [setup] = trace.setups
    assert (*setup["grid"], *setup["block"]) == (8, 4, 2, 64, 2, 1)
    assert setup[["stream", "registers", "shared_bytes"]].item() == (7, 24, 116)
    assert trace.copies[["kind", "bytes"]].tolist() == [(CopyKind.TO_HOST, 512)]
    assert trace.memory["bytes"].tolist() == [4096, -4096]
    work = [HostWork.ALLOCATING, HostWork.COMPILING, HostWork.WAITING, HostWork.ALLOCATING]
    assert list(dict.fromkeys(trace.host["kind"])) == work[:3]
    assert trace.host["kind"][-2:].tolist() == work[2:]


def items(kind, layout):
    with open("probe", "rb") as stream:
        return [one for b in iter_blocks(stream) if b.kind == kind for one in b.items(layout)]


def test_each_launch_and_copy_has_the_time_and_thread_of_its_call(probed):
    result = probed("""
        import threading
        launch = load("kernel")
        def issue(call):
            before = time.monotonic_ns()
            call()
            print(before, time.monotonic_ns(), threading.get_native_id())
        for call in (launch, launch, lambda: driver.cuMemcpyDtoH_v2(None, 0, ctypes.c_size_t(4))):
            thread = threading.Thread(target=issue, args=[call])
            thread.start(), thread.join()
    """)
    *launches, copy = work = [*items(Kind.LAUNCH, ISSUED_LAUNCH), *items(Kind.COPY, ISSUED_COPY)]
    threads = [*(launch["setting"][-1] for launch in launches), copy["thread"]]
    for one, found, line in zip(work, threads, result.stdout.splitlines(), strict=True):
        before, after, thread = map(int, line.split())
        assert (before < one["issued"] <= one["start"] < after, found) == (True, thread)
    assert copy["flags"] == 1


def test_a_launch_that_blocks_is_a_span_of_its_thread(probed):
    probed("""
        function, nanoseconds = ctypes.c_char_p(b"kernel"), ctypes.pointer(ctypes.c_uint64(5))
        driver.cuLaunchKernel(function, 0, 1, 1, 1, 1, 1, 0, None, ctypes.byref(nanoseconds), None)
    """)
    [launch], [span] = items(Kind.LAUNCH, ISSUED_LAUNCH), items(Kind.HOST, HOST)
    assert (span["kind"], span["start"], span["thread"]) == (
        4,
        launch["issued"],
        launch["setting"][-1],
    )
    assert span["end"] - span["start"] >= 2_000_000


def test_ranges_of_every_kind_come_through_nvtx_s_own_headers():
    result = machine().cubectl("run", "-o", "run", "--", build_client())
    assert result.returncode == 0, result.stderr
    Path("run/run-1.probe").rename("probe")
    trace = recorded()
    spans = sorted(trace.host[trace.host["kind"] == HostWork.RANGE], key=lambda span: span["end"])
    names = [trace.span_names[span["name"]] for span in spans]
    assert names == ["wide µ€😀", "started", "known", "before the driver"]
    assert all(span["start"] < trace.starts_ns[0] < span["end"] for span in spans)


def test_variants_that_share_a_name_are_told_apart(probed):
    probed("""
        first = load("blur_f_f32", "tile 1")
        first(times=2)
        second = load("blur_f_f32", "tile 4")
        for _ in range(30):
            first(), second(), second()
    """)
    assert list(counts(recorded()).values()) == [32, 60]


def test_a_window_holds_the_launches_between_its_events_when_ids_wrap(probed):
    probed("""
        launch = load("kernel")
        launch(times=5)
        driver.cuEventRecord(1, None)
        launch(times=40)
        driver.cuEventRecord(2, None)
        launch()
        driver.cuEventElapsedTime_v2(None, 1, 2)
        driver.cuEventElapsedTime_v2(None, 1, 3)
    """)
    with open("probe", "rb") as stream:
        [window] = [b.items(WINDOW) for b in iter_blocks(stream) if b.kind == Kind.WINDOW]
    assert (window["last"] - window["first"]).tolist() == [41]
    assert window["first"] < 1 << 32 < window["last"]


def test_processes_share_the_file_and_a_forked_child_adds_nothing(probed):
    code = """
        load("kernel")(times=20_000)
        if os.fork():
            os.wait()
    """
    with ThreadPoolExecutor() as pool:
        assert [result.stderr for result in pool.map(probed, [code] * 3)] == [""] * 3
    trace = recorded()
    assert (counts(trace), len(trace.setups), trace.notes) == ({"kernel": 60_000}, 3, ())


def test_a_kill_keeps_what_was_launched_although_a_kernel_is_always_running(probed):
    result = probed("""
        launch = load("kernel")
        while open(os.environ["CUBECTL_PROBE_FILE"], "rb").read().count(b"END") < 5:
            launch(0)
            time.sleep(0.02)
        os.kill(os.getpid(), 9)
    """)
    trace = recorded()
    assert result.returncode == -signal.SIGKILL
    assert set(trace.durations_ns) == {UNTIMED}
    assert "did not finish" in trace.incomplete


def test_dropped_records_are_counted(probed):
    probed("load('kernel')()", MOCK_DROPPED="12")
    assert "dropped 12 records" in recorded().incomplete


@pytest.mark.parametrize(
    ("variables", "limit", "cause"),
    [
        ({"CUBECTL_PROBE_FILE": "/dev/full"}, -1, "No space left"),
        ({}, 300_000, "File too large"),
        ({"MOCK_FAIL": "cuptiSubscribe", "MOCK_ERROR": "39"}, -1, "MULTIPLE_SUBSCRIBERS"),
    ],
)
def test_a_fault_stops_the_recording_and_not_the_program(probed, variables, limit, cause):
    code = f"""
        import resource, signal
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, -1))
        load("kernel")(times=20_000)
        print("done")
    """
    result = probed(code, **variables)
    assert (result.returncode, result.stdout) == (0, "done\n")
    assert result.stderr.count("the program runs on") == 1
    assert cause in result.stderr
    if limit > 0:
        assert "did not finish" in recorded().incomplete


def test_the_program_keeps_its_signals_and_descriptors(probed):
    result = probed("""
        import signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        os.kill(os.getpid(), signal.SIGTERM)
        signal.sigwait([signal.SIGTERM])
        os.closerange(3, 100)
        mine = open("mine", "w")
        load("kernel")()
    """)
    assert (result.returncode, Path("mine").read_text()) == (0, "")
    assert counts(recorded()) == {"kernel": 1}


def test_builds_against_the_real_library():
    library = cuda.build_probe(real_cupti(), os.environ, ["-O0", "-Wl,--no-undefined"])
    assert b"InitializeInjection" in library.read_bytes()


def test_another_profiler_is_named():
    with pytest.raises(InputError, match=r"another profiler is attached.*libTools"):
        cuda.prepare({cuda.INJECTION: "/opt/nsys/libToolsInjection64.so"})


def fake_toolkit(root, version, *, cupti="extras/CUPTI"):
    files = {
        "include/cuda.h": "#define CUDA_VERSION 12000\n",
        "include/crt/host_defines.h": "",
        f"{cupti}/include/cupti_version.h": f"#define CUPTI_API_VERSION {version}\n",
        f"{cupti}/lib64/libcupti.so.{version // 10_000 or 12}": "",
    }
    for name, text in files.items():
        Path(root, name).parent.mkdir(parents=True, exist_ok=True)
        Path(root, name).write_text(text)
    return root


def test_the_cupti_suits_the_driver(monkeypatch):
    monkeypatch.setattr("sys.path", [])
    monkeypatch.setattr("cubectl.probes.cupti._USUAL_TOOLKITS", ())
    both = {"CUDA_PATH": fake_toolkit("a", 130201), "CUDA_HOME": fake_toolkit("b", 22, cupti=".")}
    both["PATH"] = ""
    assert find_cupti(both, (13, 2)).version == (13, 2)
    assert find_cupti(both, (13, 0)).version == (13, 2)
    assert find_cupti(both, (12, 0)).version == (12, 4)
    twelves = both | {"CUDA_PATH": fake_toolkit("d", 27)}
    assert [find_cupti(twelves, (12, minor)).version for minor in (6, 8)] == [(12, 4), (12, 9)]
    for environment, driver, problem, fix in [
        ({"CUDA_PATH": "a"}, (12, 8), "needs a driver for CUDA 13", "nvidia-cuda-cupti-cu12"),
        ({}, (13, 0), "was not found", "nvidia-cuda-cupti==13.*"),
        ({"CUDA_PATH": fake_toolkit("c", 140000)}, (14, 0), "probe knows 13", "==13.*"),
        (both, (11, 8), "too old", "update the driver"),
    ]:
        with pytest.raises(InputError, match=problem) as caught:
            find_cupti(environment | {"PATH": ""}, driver)
        assert fix in caught.value.fix
