"""Other profilers' traces."""

import gzip
import io
import json
import sqlite3
from collections import Counter
from contextlib import closing, suppress
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cubectl.errors import InputError
from cubectl.profile.model.launches import Role
from cubectl.profile.model.trace import CopyKind, HostWork
from cubectl.profile.readers import chrome_events
from cubectl.profile.readers.dispatch import read_launches
from tests.support import RECORDINGS

NSYS = """
CREATE TABLE StringIds (id INTEGER, value TEXT);
INSERT INTO StringIds VALUES (1, 'gelu_f_f32_7823bc73'), (2, 'void add<int>(int *)'),
    (3, 'cuEventSynchronize'), (4, 'cudaMemcpyAsync_v3020'), (5, 'cudaMalloc_v3020');
CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, deviceId, streamId, globalPid, demangledName,
    gridX, gridY, gridZ, blockX, blockY, blockZ, staticSharedMemory, dynamicSharedMemory);
INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES
    (500, 900, 0, 7, (1 << 48) + (42 << 24), 2, 8, 2, 1, 64, 1, 1, 16, 100),
    (100, 350, 0, 7, (1 << 48) + (42 << 24), 1, 8, 2, 1, 64, 1, 1, 16, 100);
CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (start, end, deviceId, streamId, globalPid, bytes,
    copyKind);
INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES (950, 990, 0, 7, 42 << 24, 4096, 2);
CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, nameId);
INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (600, 995, (42 << 24) + 43, 3), (90, 95, 0, 4);
CREATE TABLE CUDA_GPU_MEMORY_USAGE_EVENTS (start, globalPid, deviceId, bytes, memKind,
    memoryOperationType);
INSERT INTO CUDA_GPU_MEMORY_USAGE_EVENTS VALUES
    (10, 42 << 24, 0, 512, 2, 0), (20, 42 << 24, 0, 64, 1, 0), (999, 42 << 24, 0, 512, 2, 1);
CREATE TABLE META_DATA_CAPTURE (name, value);
INSERT INTO META_DATA_CAPTURE VALUES ('PROCESS_0:ENVIRONMENT_VARIABLE', 'TOKEN=hunter2');
"""
ROCPD = """
CREATE TABLE dispatch_1a2b (name, start, end, pid, agent_abs_index, queue_id, stream_id,
    grid_x, grid_y, grid_z, workgroup_x, workgroup_y, workgroup_z, lds_size);
INSERT INTO dispatch_1a2b VALUES
    ('void add<int>(int *)', 500, 900, 42, 0, 1, 7, 500, 2, 1, 64, 1, 1, 116),
    ('gelu_f_f32_7823bc73', 100, 350, 42, 0, 1, 7, 512, 2, 1, 64, 1, 1, 116);
CREATE VIEW kernels AS SELECT * FROM dispatch_1a2b;
CREATE VIEW memory_copies AS SELECT 'copy' name, 950 start, 990 'end', 42 pid, 4096 size,
    'GPU' src_agent_type, 'CPU' dst_agent_type;
CREATE VIEW regions AS SELECT 600 start, 995 'end', 42 pid, 'hipStreamSynchronize' name;
"""
ROCPROF = """\
"Kind","Agent_Id","Queue_Id","Kernel_Name","Start_Timestamp","End_Timestamp","Group_Segment_Size",\
"Workgroup_Size_X","Workgroup_Size_Y","Workgroup_Size_Z","Grid_Size_X","Grid_Size_Y","Grid_Size_Z"
"KERNEL_DISPATCH",0,7,"void add<int>(int *)",500,900,116,64,1,1,512,2,1
"KERNEL_DISPATCH","Agent 0",7,"gelu_f_f32_7823bc73.kd","100","350",116,64,1,1,512,2,1
"""
SHAPE = {"device": 0, "stream": 7, "grid": [8, 2, 1], "block": [64, 1, 1], "shared memory": 116}
RESERVED = {"Device Type": 1, "Device Id": 0}
EVENTS = [
    {
        "ph": "X",
        "cat": "kernel",
        "name": "void add<int>(int *)",
        "ts": 0.5,
        "dur": 0.4,
        "args": SHAPE,
    },
    {
        "ph": "X",
        "cat": "Kernel",
        "name": "gelu_f_f32_7823bc73",
        "ts": 0.1,
        "dur": 0.25,
        "args": SHAPE,
    },
    {"ph": "X", "cat": "gpu_user_annotation", "name": "step", "ts": 0, "dur": 1},
    {
        "ph": "X",
        "cat": "gpu_memcpy",
        "name": "Memcpy DtoH",
        "ts": 0.95,
        "dur": 0.04,
        "args": {"bytes": 4096},
    },
    {
        "ph": "X",
        "cat": "cuda_runtime",
        "name": "cudaDeviceSynchronize",
        "pid": 42,
        "ts": 0.6,
        "dur": 0.395,
    },
    {"ph": "i", "name": "[memory]", "ts": 0.01, "args": RESERVED | {"Total Reserved": 512}},
    {"ph": "i", "name": "[memory]", "ts": 0.999, "args": RESERVED | {"Total Reserved": 0}},
    {"ph": "M", "name": "process_name"},
]
KINETO = json.dumps({"schemaVersion": 1, "traceEvents": EVENTS})


def database(script):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(script)
        return connection.serialize()


SAMPLES = {
    "nsys": ("nsys", database(NSYS)),
    "rocpd": ("rocprof", database(ROCPD)),
    "later rocpd": ("rocprof", database(ROCPD.replace("abs_index", "absolute_index"))),
    "csv": ("rocprof", ROCPROF.encode()),
    "saved csv": (
        "rocprof",
        f"\ufeffrun 3\n\n{ROCPROF.replace(',', ';')}\n".replace("\n", "\r\n").encode(),
    ),
    "kineto": ("kineto", KINETO.encode()),
    "bare kineto": ("kineto", f"\ufeff{json.dumps(EVENTS, indent=1)}".encode()),
}


def read(data):
    return read_launches(io.BytesIO(data))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("sample", SAMPLES)
def test_each_format_gives_the_same_trace(sample, pack):
    timer, data = SAMPLES[sample]
    trace = read(pack(data))
    names = [trace.variants[number].kernel for number in trace.variant_ids]
    assert (trace.timer, names) == (timer, ["Gelu | f32", "void add<int>(int *)"])
    assert (trace.starts_ns.tolist(), trace.durations_ns.tolist()) == ([100, 500], [250, 400])
    [setup] = trace.setups
    assert (*setup["grid"], *setup["block"]) == (8, 2, 1, 64, 1, 1)
    assert setup[["device", "stream", "shared_bytes"]].item() == (0, 7, 116)
    if "csv" not in sample:
        copy = (42, 950, 990, 4096, CopyKind.TO_HOST)
        assert trace.copies[["process", "start", "end", "bytes", "kind"]].tolist() == [copy]
        assert trace.host[["process", "start", "end", "kind"]].tolist()[-1] == (
            42,
            600,
            995,
            HostWork.WAITING,
        )
    if timer != "rocprof":
        assert trace.memory.tolist() == [(42, 0, 10, 512), (42, 0, 999, -512)]


def test_rocprof_s_copies_come_from_the_file_beside(cubectl):
    Path("out").mkdir()
    Path("out/9_kernel_trace.csv").write_text(ROCPROF)
    Path("out/9_memory_copy_trace.csv").write_text(
        "Kind,Direction,Source_Agent_Id,Destination_Agent_Id,Start_Timestamp,End_Timestamp\n"
        "MEMORY_COPY,MEMORY_COPY_HOST_TO_DEVICE,1,0,10,50\n"
    )
    timeline = cubectl("profile", "timeline", "out", "--json").json
    assert (timeline["copies"]["count"], timeline["busy_ns"]) == (1, 250 + 400 + 40)


def test_a_database_is_left_alone_and_its_environment_unread(cubectl):
    path = Path("in", "what?#.sqlite")
    path.parent.mkdir()
    path.write_bytes(data := database(NSYS))
    for command in (
        ["profile", "summary", "--json"],
        ["profile", "timeline"],
        ["report", "-o", "-"],
    ):
        result = cubectl(*command, path)
        assert result.status == 0, result.stderr
        assert "hunter2" not in result.stdout + result.stderr
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], data)


def test_graphs_that_nsys_did_not_open_make_a_trace_incomplete():
    whole = "CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE AS SELECT 5 start;"
    assert "--cuda-graph-trace=node" in read(database(NSYS + whole)).incomplete


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"NVIDIA Tegra Profiler Report 2025@3@1v0.\n\x0b", "nsys export --type sqlite"),
        (b"NVR\0\2\0\0\0", "Nsight Compute"),
        (b'"Kind","Direction","Start_Timestamp"\n', "kernel_trace.csv"),
        (ROCPROF.replace('"Queue_Id"', '"Counter_Name"').encode(), "kernel_trace.csv"),
        (ROCPROF.replace("500", "5E+14").encode(), "trace:2: damaged: start_timestamp is '5E+14'"),
        (f"{ROCPROF}Total,0,0,all,600,1250,0,0,0,0,0,0,0".encode(), "trace:4: damaged"),
        (ROCPROF[:-20].encode(), "trace:3: damaged"),
        (KINETO[:-20].encode(), "not valid JSON after event 7"),
        (KINETO.replace("0.25", "-1").encode(), "7823bc73 is damaged"),
        (KINETO.replace("0.25", "1e999999").encode(), "event 2 is damaged"),
        (b'{"traceEvents": []}', "ProfilerActivity.CUDA"),
        (database("CREATE TABLE users (name)"), "neither Nsight Systems nor rocprofv3"),
        (database("CREATE TABLE StringIds (id, value)"), "no CUDA kernel"),
        (database(NSYS.replace("demangledName", "other")), "no column demangledName"),
        (database(NSYS)[:9000], "damaged or cut short"),
        (
            database(
                "CREATE VIEW kernels AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL "
                "SELECT i FROM n) "
                "SELECT 'k' name, i start, i 'end' FROM n WHERE i = 2"
            ),
            "damaged",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_or_foreign_file_is_refused_with_its_cause(cubectl, data, words):
    Path("trace").write_bytes(data)
    result = cubectl("profile", "summary", "trace")
    assert result.status == 2
    assert words in result.stderr


@pytest.mark.parametrize("sample", ["nsys", "rocpd", "csv", "kineto"])
@settings(max_examples=100)
@given(st.data())
def test_damage_gives_an_error_or_a_sound_trace(sample, data):
    damaged = bytearray(SAMPLES[sample][1])
    used = [at for at, byte in enumerate(damaged) if byte and at > 30]
    texts = st.sampled_from([b"null", b"[]", b"-", b'"', b"9" * 20]) | st.binary(max_size=2)
    for at, text in data.draw(st.lists(st.tuples(st.sampled_from(used), texts), max_size=3)):
        damaged[at : at + len(text)] = text
    with suppress(InputError):
        assert (read(bytes(damaged)).durations_ns >= -1).all()


def test_pytorch_s_own_trace_agrees_with_a_plain_reading():
    path = RECORDINGS / "cuda" / "kineto.json.gz"
    events = json.loads(gzip.decompress(path.read_bytes()), parse_float=Decimal)["traceEvents"]
    kernels = sorted((e["ts"] * 1000, e["dur"] * 1000) for e in events if e.get("cat") == "kernel")
    trace = read(path.read_bytes())
    assert list(zip(trace.starts_ns.tolist(), trace.durations_ns.tolist(), strict=True)) == kernels
    assert Counter(trace.copies["kind"].tolist())[CopyKind.FILL] == 200
    assert "H100" in trace.devices[0]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("nsys-h100.sqlite.gz", (3442, 44829522, 41, 904, 110318980178)),
        ("rocprofv3-decode_kernel_trace.csv", (144, 1857381, 17, 0, 0)),
        ("kineto-alexnet.json.gz", (79, 10692000, 16, 16, 244403360)),
    ],
)
def test_public_captures(cubectl, shared_data, name, expected):
    path = shared_data / "traces" / name
    summary = cubectl("profile", "summary", path, "--json").json
    copies = cubectl("profile", "timeline", path, "--json").json["copies"]
    found = summary["launches"], summary["total_ns"], len(summary["kernels"])
    assert (*found, copies["count"], copies["bytes"]) == expected


def test_our_own_export_is_not_taken_for_pytorch_s(cubectl):
    cubectl("profile", "export", RECORDINGS / "0.10" / "medium.log", "--format", "trace", "-o", "t")
    assert "name the run" in cubectl("profile", "summary", "t").stderr


def test_rocm_s_later_names_and_gzipped_copies(cubectl):
    later = ROCPD.replace("lds_size", "lds_block_size").replace("queue_id", "arch_vgpr_count")
    assert read(database(later)).setups[["registers", "shared_bytes"]].tolist() == [(1, 116)]
    Path("1_kernel_trace.csv").write_text(ROCPROF.replace("Agent 0", "GPU 0"))
    copies = "Direction,Source_Agent_Id,Destination_Agent_Id,Start_Timestamp,End_Timestamp\n"
    copies += "MEMORY_COPY_HOST_TO_DEVICE,CPU 0,GPU 0,10,50\n"
    Path("1_memory_copy_trace.csv.gz").write_bytes(gzip.compress(copies.encode()))
    timeline = cubectl("profile", "timeline", "1_kernel_trace.csv", "--json").json
    assert (len(timeline["devices"]), timeline["busy_ns"]) == (1, 250 + 400 + 40)


@pytest.mark.parametrize("api", ["cu", "hip"])
def test_autotune_s_trials_are_found_in_a_trace(api):
    calls, kernels = [], []

    def call(name):
        calls.append((100 * len(calls), 100 * len(calls) + 5, 43, name, len(calls) + 1))

    def launch(kernel):
        call(3)
        kernels.append((calls[-1][1], calls[-1][1] + 20, kernel, len(calls)))

    for candidate in (1, 2):
        launch(candidate)
        for _ in range(3):
            call(4), launch(candidate), call(4)
    for _ in range(6):
        call(5)
    for _ in range(5):
        launch(2)
    script = f"""
    CREATE TABLE StringIds (id, value);
    INSERT INTO StringIds VALUES (1, 'slow_f_f32_00000001'), (2, 'fast_f_f32_00000002'),
        (3, '{api}LaunchKernel'), (4, '{api}EventRecord'), (5, '{api}EventElapsedTime');
    CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, demangledName, correlationId);
    INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES {str(kernels)[1:-1]};
    CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, nameId, correlationId);
    INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES {str(calls)[1:-1]};
    """
    assert read(database(script)).roles.tolist() == [Role.TRIAL] * 8 + [Role.PROGRAM] * 5


@settings(max_examples=30)
@given(st.integers(1, 300), st.booleans(), st.sampled_from([None, 1]), st.integers(0, 10**18))
def test_the_events_are_the_same_however_the_file_is_cut(size, sort_keys, indent, start_ns):
    tricky = {"ph": "X", "cat": "cpu_op", "name": '}, {"ph": "X"}]', "ts": 1, "dur": 1}
    tricky |= {"args": {"list": [{"a": 1}, {"name": "b"}]}}
    events = [tricky, EVENTS[0] | {"ts": "START"}, tricky]
    text = json.dumps({"traceEvents": events, "traceName": "x"}, sort_keys=sort_keys, indent=indent)
    text = text.replace('"START"', f"{start_ns // 1000}.{start_ns % 1000:03}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chrome_events, "_READ_SIZE", size)
        trace = read(text.replace('"x"', '"C:\\x"').encode())
    assert (trace.starts_ns.tolist(), len(trace.host), trace.notes) == ([start_ns], 2, ())


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b'{"rocprofiler-sdk-tool": []}', "rocprofv3's JSON"),
        (b"Time (%),Total Time (ns),Instances,Name\n80.0,8,4,k\n", "nsys export --type sqlite"),
        (b"INFO cubecl_runtime::tune: Loaded 3 autotune cached entries\n", "cache (3 entries)"),
    ],
)
def test_a_file_without_launches_is_named_for_what_it_is(cubectl, data, words):
    Path("file").write_bytes(data)
    result = cubectl("profile", "summary", "file")
    assert (result.status, words in result.stderr) == (2, True)
