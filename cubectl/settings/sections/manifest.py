from typing import Annotated

from pydantic import Field

from cubectl.settings.fields import ConfigPath, OneOrMore, Section


class ManifestSettings(Section):
    """rustc's offload manifest."""

    path: ConfigPath | None = Field(
        default=None, description="The manifest to read or write when a command names none."
    )
    crate: Annotated[str, Field(min_length=1)] | None = Field(
        default=None,
        description="Gate: the crate that the device pass compiles. rustc drops the kernels of "
        "any other.",
    )
    require: Annotated[tuple[str, ...], OneOrMore] = Field(
        default=(),
        description="Gate: kernels that the manifest must hold, by name or by a pattern with `*` "
        "and `?`.",
    )
    kernels: Annotated[tuple[str, ...], OneOrMore] = Field(
        default=(),
        description="What `manifest write` writes when given no document. Without it, `require` "
        "is written.",
    )
    types_from: Annotated[tuple[ConfigPath, ...], OneOrMore] = Field(
        default=(),
        description="Manifests that supply `manifest write` with types that only the compiler can "
        "describe.",
    )
    baseline: ConfigPath | None = Field(
        default=None, description="What `manifest diff` compares `path` with."
    )
    inputs: Annotated[tuple[ConfigPath, ...], OneOrMore] = Field(
        default=(), description="What `manifest merge` merges when given no files."
    )
