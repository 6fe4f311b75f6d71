from typing import Annotated, Literal

from pydantic import Field

from cubectl.settings.fields import AnyCase, Bytes, ConfigPath, Nanoseconds, OneOrMore, Section


class SourceSettings(Section):
    """Where kernel sources are."""

    root: ConfigPath | None = Field(
        default=None,
        description="The folder searched for kernel sources before the working directory and its "
        "parents.",
    )
    cache: ConfigPath | None = Field(
        default=None, description="The folder that receives embedded sources when no root has them."
    )
    files: Annotated[tuple[str, ...], OneOrMore] = Field(
        default=(),
        description="The `PATH[=MD5]` items to use when a command names none. Without them, "
        "`spirv.modules`.",
    )
    build_roots: Annotated[tuple[str, ...], OneOrMore] = Field(
        default=(),
        description="Where the sources were on the machines that wrote the debug data, such as a "
        "CI checkout.",
    )
    debugger: Annotated[Literal["gdb", "lldb", "vscode", "perf"], AnyCase] = Field(
        default="gdb", description="The tool that `source map` writes for."
    )
    max_age: Nanoseconds | None = Field(
        default=None,
        description="`source prune` removes trees written longer ago than this, such as `30d`.",
    )
    max_size: Bytes | None = Field(
        default=None,
        description="`source prune` removes the oldest trees until the rest fit in this, such as "
        "`200MB`.",
    )
    require_resolvable: bool = Field(
        default=False,
        description="Gate: each source file of `spirv.modules` is embedded in its module or can "
        "be found.",
    )
    require_intact_cache: bool = Field(
        default=False,
        description="Gate: each tree of the cache matches its name, and no temporary file is left.",
    )
