"""What `nsys export --type sqlite` writes. Its tables of the environment are never read."""

from dataclasses import replace

from cubectl.profile.model.trace import CopyKind, Trace
from cubectl.profile.readers.interface import Reading
from cubectl.profile.readers.sqlite.database import Database
from cubectl.profile.readers.trace_builder import Setup, TraceBuilder

_ACTIVITY = "CUPTI_ACTIVITY_KIND_"
_SPAN_AND_PLACE = ("start", "end", "globalPid|0", "deviceId|0", "streamId|0")
_LINK = "correlationId|-1"
_RANGES = (59, 60)  # Pushed and popped, or started and ended, in ENUM_NSYS_EVENT_TYPE.
_SHAPE = tuple(f"{what}{axis}|0" for what in ("grid", "block") for axis in "XYZ")
_RESOURCES = ("registersPerThread|0", "staticSharedMemory|0", "dynamicSharedMemory|0")
# By ENUM_CUDA_MEMCPY_OPER, which counts arrays and unified memory apart.
_COPY_KINDS = {
    **dict.fromkeys((1, 3, 11), CopyKind.TO_DEVICE),
    **dict.fromkeys((2, 4, 12), CopyKind.TO_HOST),
    **dict.fromkeys((5, 6, 7, 8), CopyKind.WITHIN_DEVICE),
    **dict.fromkeys((10, 13), CopyKind.BETWEEN_DEVICES),
}
_PAGEABLE, _PINNED = 0, 1  # In ENUM_CUDA_MEM_KIND.
_WHY_EMPTY = (
    "this export of Nsight Systems has no CUDA kernel",
    "capture with `nsys profile --trace=cuda --cuda-graph-trace=node`",
)
_WHOLE_GRAPHS = "graphs were traced as a whole (see nsys's --cuda-graph-trace=node)"


def recognises(database: Database) -> bool:
    return bool(database.columns("StringIds"))


def _pid(global_id: int) -> int:
    return global_id >> 24 & 0xFFFFFF


def _thread(global_id: int) -> tuple[int, int]:
    return _pid(global_id), global_id & 0xFFFFFF


def read(database: Database, reading: Reading) -> Trace:
    builder = TraceBuilder()
    strings = dict(database.rows("StringIds", "id", "value"))
    # A GPU's `id` is not its number in CUDA once CUDA_VISIBLE_DEVICES is set.
    gpus = list(database.rows("TARGET_INFO_GPU", "id", "name"))
    numbers = dict(database.rows("TARGET_INFO_CUDA_DEVICE", "gpuId|-1", "cudaId|-1"))
    builder.devices = {
        numbers.get(gpu, gpu): str(name) for gpu, name in gpus if gpu in numbers or not numbers
    }

    kernel = (*_SPAN_AND_PLACE, "demangledName|shortName", *_SHAPE, *_RESOURCES, _LINK)
    for row in database.rows(f"{_ACTIVITY}KERNEL", *kernel):
        start, end, process, device, stream, name = row[:6]
        shape, (registers, static, dynamic, link) = (row[6:9], row[9:12]), row[12:]
        setup = Setup(_pid(process), device, stream, *shape, registers, static + dynamic)
        builder.add_launch(strings[name], start, end, setup, link)
    reading.on_progress()
    copy = (*_SPAN_AND_PLACE, "bytes|-1", "copyKind|0", _LINK, "srcKind|2", "dstKind|2")
    for table in ("MEMCPY", "MEMSET"):
        for row in database.rows(_ACTIVITY + table, *copy):
            process, device, stream, size, number, link = row[2:8]
            kind = CopyKind.FILL if table == "MEMSET" else _COPY_KINDS.get(number, CopyKind.OTHER)
            place = Setup(_pid(process), device, stream)
            builder.add_copy(kind, row[:2], size, place, link, _PAGEABLE in row[8:])
    on_thread = ("start", "end|0", "globalTid|0")
    for start, end, thread, name, link in database.rows(
        f"{_ACTIVITY}RUNTIME", *on_thread, "nameId", _LINK
    ):
        builder.add_call(str(strings.get(name, "")), (start, end), _thread(thread), link)
    for start, end, thread, text, kind in database.rows(
        "NVTX_EVENTS", *on_thread, "text|textId|0", "eventType|59"
    ):
        if kind in _RANGES:
            name = text if isinstance(text, str) else str(strings.get(text, ""))
            builder.add_range(name, (start, end), _thread(thread))
    change = ("start", "globalPid|0", "deviceId|0", "bytes", "memKind|2", "memoryOperationType")
    for row in database.rows("CUDA_GPU_MEMORY_USAGE_EVENTS", *change):
        time, process, device, size, kind, is_freed = row
        if kind not in (_PAGEABLE, _PINNED):
            builder.add_memory(time, -size if is_freed else size, _pid(process), device)

    trace = builder.finish(reading, "nsys", _WHY_EMPTY)
    if any(database.rows(f"{_ACTIVITY}GRAPH_TRACE", "start")):
        notes = (*trace.notes, f"{_WHOLE_GRAPHS}, so their launches are missing")
        return replace(trace, incomplete=_WHOLE_GRAPHS, notes=notes)
    return trace
