"""What `nsys export --type sqlite` writes. Its tables of the environment are never read."""

from dataclasses import replace

from cubectl.profile.model.trace import CopyKind, Trace
from cubectl.profile.readers.interface import Reading
from cubectl.profile.readers.sqlite.database import Database
from cubectl.profile.readers.trace_builder import Setup, TraceBuilder

_ACTIVITY = "CUPTI_ACTIVITY_KIND_"
_SPAN_AND_PLACE = ("start", "end", "globalPid|0", "deviceId|0", "streamId|0")
_SHAPE = tuple(f"{what}{axis}|0" for what in ("grid", "block") for axis in "XYZ")
_RESOURCES = ("registersPerThread|0", "staticSharedMemory|0", "dynamicSharedMemory|0")
# By ENUM_CUDA_MEMCPY_OPER, which counts arrays and unified memory apart.
_COPY_KINDS = {
    **dict.fromkeys((1, 3, 11), CopyKind.TO_DEVICE),
    **dict.fromkeys((2, 4, 12), CopyKind.TO_HOST),
    **dict.fromkeys((5, 6, 7, 8), CopyKind.WITHIN_DEVICE),
    **dict.fromkeys((10, 13), CopyKind.BETWEEN_DEVICES),
}
_HOST_MEMORY = (0, 1)  # Pageable and pinned, in ENUM_CUDA_MEM_KIND.
_WHY_EMPTY = (
    "this export of Nsight Systems has no CUDA kernel",
    "capture with `nsys profile --trace=cuda --cuda-graph-trace=node`",
)
_WHOLE_GRAPHS = "graphs were traced as a whole (see nsys's --cuda-graph-trace=node)"


def recognises(database: Database) -> bool:
    return bool(database.columns("StringIds"))


def _pid(global_id: int) -> int:
    return global_id >> 24 & 0xFFFFFF


def read(database: Database, reading: Reading) -> Trace:
    builder = TraceBuilder()
    strings = dict(database.rows("StringIds", "id", "value"))
    # A GPU's `id` is not its number in CUDA once CUDA_VISIBLE_DEVICES is set.
    gpus = list(database.rows("TARGET_INFO_GPU", "id", "name"))
    numbers = dict(database.rows("TARGET_INFO_CUDA_DEVICE", "gpuId|-1", "cudaId|-1"))
    builder.devices = {
        numbers.get(gpu, gpu): str(name) for gpu, name in gpus if gpu in numbers or not numbers
    }

    kernel = (*_SPAN_AND_PLACE, "demangledName|shortName", *_SHAPE, *_RESOURCES)
    for row in database.rows(f"{_ACTIVITY}KERNEL", *kernel):
        start, end, process, device, stream, name = row[:6]
        shape, (registers, static, dynamic) = (row[6:9], row[9:12]), row[12:]
        setup = Setup(_pid(process), device, stream, *shape, registers, static + dynamic)
        builder.add_launch(strings[name], start, end, setup)
    reading.on_progress()
    for table in ("MEMCPY", "MEMSET"):
        for row in database.rows(_ACTIVITY + table, *_SPAN_AND_PLACE, "bytes|-1", "copyKind|0"):
            start, end, process, device, stream, size, number = row
            kind = CopyKind.FILL if table == "MEMSET" else _COPY_KINDS.get(number, CopyKind.OTHER)
            builder.add_copy(kind, start, end, size, Setup(_pid(process), device, stream))
    calls = database.rows(f"{_ACTIVITY}RUNTIME", "start", "end", "globalTid|0", "nameId")
    for start, end, thread, name in calls:
        builder.add_call(strings.get(name, ""), start, end, _pid(thread))
    change = ("start", "globalPid|0", "deviceId|0", "bytes", "memKind|2", "memoryOperationType")
    for row in database.rows("CUDA_GPU_MEMORY_USAGE_EVENTS", *change):
        time, process, device, size, kind, is_freed = row
        if kind not in _HOST_MEMORY:
            builder.add_memory(time, -size if is_freed else size, _pid(process), device)

    trace = builder.finish(reading, "nsys", _WHY_EMPTY)
    if any(database.rows(f"{_ACTIVITY}GRAPH_TRACE", "start")):
        notes = (f"{_WHOLE_GRAPHS}, so their launches are missing",)
        return replace(trace, incomplete=_WHOLE_GRAPHS, notes=notes)
    return trace
