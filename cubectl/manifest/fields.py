"""How the values of the model appear in a document, told to pydantic."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field, GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema

from cubectl.manifest.limits import MAX_BOUND_LIFETIMES

U8 = Annotated[int, Field(ge=0, lt=1 << 8)]
U16 = Annotated[int, Field(ge=0, lt=1 << 16)]
U32 = Annotated[int, Field(ge=0, lt=1 << 32)]
LifetimeCount = Annotated[int, Field(ge=0, le=MAX_BOUND_LIFETIMES)]


@dataclass(frozen=True)
class Written:
    """A value that is Rust text, or a mapping with the fields of one of `classes`.

    The text goes to the method of the validation context that `reader` names.
    """

    reader: str
    classes: Callable[[], tuple[type, ...]] = tuple

    def __get_pydantic_core_schema__(self, _: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        text = core_schema.with_info_after_validator_function(
            lambda value, info: getattr(info.context, self.reader)(value), core_schema.str_schema()
        )
        members = {_kind_of(cls): handler.generate_schema(cls) for cls in self.classes()}
        if not members:
            return text
        kinds = "" if "mapping" in members else f" whose kind is {' or '.join(members)}"
        return core_schema.tagged_union_schema(
            {"text": text, **members},
            _member_for,
            custom_error_type="text_or_mapping",
            custom_error_message=f"expected text, or a mapping{kinds}",
        )


def _kind_of(cls: Any) -> str:
    kind = cls.__dataclass_fields__.get("kind")
    return "mapping" if kind is None else str(kind.default)


def _member_for(value: Any) -> str | None:
    if isinstance(value, dict):
        return str(value.get("kind", "mapping"))
    return "text" if isinstance(value, str) else None
