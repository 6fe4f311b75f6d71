"""rocprofv3's database, through its views: the names of its tables end in a UUID."""

from cubectl.profile.model.trace import CopyKind, Trace
from cubectl.profile.readers.calls import is_call
from cubectl.profile.readers.interface import Reading
from cubectl.profile.readers.sqlite.database import Database
from cubectl.profile.readers.trace_builder import Setup, TraceBuilder, copy_kind, cubes

_SHAPE = tuple(f"{what}_{axis}|0" for what in ("grid", "workgroup") for axis in "xyz")
# Schema 4 renames these.
_RESOURCES = ("vgpr_count|arch_vgpr_count|0", "lds_size|lds_block_size|0")
# What rocprofv3's CSV calls the correlation id. The column of that name is the program's own.
_LINK = "stack_id|-1"
_BY_AGENT_TYPES = {
    ("CPU", "GPU"): CopyKind.TO_DEVICE,
    ("GPU", "CPU"): CopyKind.TO_HOST,
    ("GPU", "GPU"): CopyKind.WITHIN_DEVICE,
}
_WHY_EMPTY = (
    "this database of rocprofv3 has no dispatch",
    "record with `rocprofv3 --kernel-trace`",
)


def recognises(database: Database) -> bool:
    return {"name", "start", "end"} <= database.columns("kernels")


def _agent(prefix: str = "") -> str:
    return f"{prefix}agent_abs_index|{prefix}agent_absolute_index|-1"


def read(database: Database, reading: Reading) -> Trace:
    builder = TraceBuilder()
    agents = database.rows("rocpd_info_agent", "absolute_index|-1", "product_name|name|0")
    builder.devices = {number: str(name) for number, name in agents if name}
    common = ("start", "end", "pid|0", "stream_id|queue_id|0")

    kernel = (*common, "name", _agent(), *_RESOURCES, *_SHAPE, _LINK)
    devices = set()
    for row in database.rows("kernels", *kernel):
        start, end, process, stream, name, agent, registers, shared = row[:8]
        grid, block = cubes(row[8:11], row[11:14]), row[11:14]
        devices.add(device := max(agent, 0))
        setup = Setup(process, device, stream, grid, block, registers, shared)
        builder.add_launch(name, start, end, setup, row[14])
    reading.on_progress()

    ends = (_agent("src_"), _agent("dst_"), "src_agent_type|0", "dst_agent_type|0")
    for row in database.rows("memory_copies", *common, "name|0", "size|-1", *ends, _LINK):
        start, end, process, stream, name, size, source, target = row[:8]
        kind = _BY_AGENT_TYPES.get(row[8:10]) or copy_kind(str(name))
        if kind == CopyKind.WITHIN_DEVICE and source != target:
            kind = CopyKind.BETWEEN_DEVICES
        agent = target if kind == CopyKind.TO_DEVICE else source
        device = agent if agent >= 0 else min(devices, default=0)
        builder.add_copy(kind, (start, end), size, Setup(process, device, stream), row[10])
    region = (*common[:3], "tid|0", "name", _LINK, "category|0")
    for start, end, process, thread, name, link, category in database.rows("regions", *region):
        if is_call(str(name)):
            builder.add_call(name, (start, end), (process, thread), link)
        elif "MARKER" in str(category) and not str(name).startswith("roctx"):
            builder.add_range(str(name), (start, end), (process, thread))
    return builder.finish(reading, "rocprof", _WHY_EMPTY)
