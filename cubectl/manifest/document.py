"""The YAML or JSON document that describes a manifest, and its reader."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
)

from cubectl.documents import FirstVersion, invalid_document, read_document, require_version
from cubectl.documents.reader import Location
from cubectl.errors import InputError
from cubectl.manifest import model as m
from cubectl.manifest.catalog import Catalog
from cubectl.manifest.fields import Written
from cubectl.manifest.kernels import Manifest, named
from cubectl.manifest.limits import MAX_DEPTH, MAX_FILE, LimitError
from cubectl.manifest.resolver import Resolver
from cubectl.manifest.spelling import Speller
from cubectl.manifest.syntax import TextError

# A dump takes several times the bytes of its manifest, and two levels for each nested const.
_MAX_SIZE = 4 * MAX_FILE
_MAX_NESTING = 2 * MAX_DEPTH + 16

Locate = Callable[[Location], tuple[str, int | None]]


@dataclass(frozen=True)
class NamedType:
    """A type that later text refers to as `$name`."""

    name: Annotated[str, Field(pattern=r"^\w+$")]
    type: Annotated[m.Composite, Field(discriminator="kind")]


def _define(definition: m.AdtDef, info: ValidationInfo) -> m.AdtDef:
    assert isinstance(info.context, Resolver)
    if info.context.definitions.setdefault(definition.id, definition) is not definition:
        raise ValueError("expected an id that no other definition has")
    return definition


def _declare(entry: NamedType, info: ValidationInfo) -> NamedType:
    assert isinstance(info.context, Resolver)
    if entry.name in info.context.aliases:
        raise ValueError("expected a name that no other type has")
    info.context.aliases[entry.name] = m.intern(entry.type)
    return entry


_Kernel = Annotated[m.Instance, Written("instance", lambda: (m.Instance,))]


class ManifestDocument(BaseModel):
    """The input of `cubectl manifest write`, and the output of `cubectl manifest dump`."""

    # With a length limit, pydantic also refuses text that cannot be encoded.
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, str_max_length=MAX_FILE
    )

    # Fields are validated in this order, so each may use the ones above it.
    version: FirstVersion = 1
    """The version of this format."""

    output_schema: Literal["cubectl.manifest.dump/1"] | None = Field(None, alias="schema")
    """Marks the output of `dump --json`."""

    editor_schema: str | None = Field(None, alias="$schema")
    """For editors; ignored."""

    definitions: tuple[Annotated[m.AdtDef, AfterValidator(_define)], ...] = ()
    """Structs, enums and unions, which text then names by their `id`."""

    types: tuple[Annotated[NamedType, AfterValidator(_declare)], ...] = Field((), fail_fast=True)
    """Types that text cannot spell. Each may use those before it."""

    kernels: tuple[_Kernel, ...] = Field(fail_fast=True)
    """Each kernel, such as `demo::axpy::<f32>` or `demo::tile::<256usize>`."""


def read_kernel_list(path: Path, types_from: Iterable[Manifest] = ()) -> Manifest:
    document = read_document(
        path, kind="a manifest document", limit=_MAX_SIZE, max_depth=_MAX_NESTING, fold_keys=True
    )
    require_version(document, 1)
    values = {} if document.data is None else document.data
    return build(values, types_from, lambda at: (document.name, document.line_of(at)))


def build(values: Any, types_from: Iterable[Manifest], locate: Locate) -> Manifest:
    """The manifest that the plain `values` of a document describe."""
    resolver = Resolver(Catalog(types_from))
    try:
        document = ManifestDocument.model_validate(values, context=resolver)
    except ValidationError as error:
        first = error.errors(include_url=False)[0]
        if isinstance(cause := first.get("ctx", {}).get("error"), TextError):
            raise cause.at(*locate(first["loc"])) from None
        raise invalid_document(error, ManifestDocument, locate) from None
    speller, kernels = Speller(), []
    for position, instance in enumerate(document.kernels):
        try:
            kernels.append(named(instance, speller))
        except LimitError as error:
            path, line = locate(("kernels", position))
            raise InputError(str(error), path=path, line=line, fix="use smaller types") from None
    return Manifest(tuple(kernels))
