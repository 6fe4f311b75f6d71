"""Generates the list of settings from the models: `python -m cubectl.cli.reference FILE`."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from cubectl.files import write_text
from cubectl.settings import Settings
from cubectl.settings.loading import plain_values
from cubectl.settings.sections.profile import BudgetSettings
from cubectl.units import format_duration, parse_duration

_TITLE = "\n## Settings\n"
_HEAD = (
    '`make schemas` generates these, with their defaults. `cubectl check` applies each "Gate".\n'
)


def _shown(default: Any) -> str:
    if isinstance(default, str) and re.fullmatch(r"\d+ns", default):
        return re.sub(r"\.0+(?=\D)", "", format_duration(parse_duration(default)))
    return default if isinstance(default, str) else json.dumps(default)


def _items(model: type[BaseModel], prefix: str, defaults: dict[str, Any]) -> Iterator[str]:
    for name, field in model.model_fields.items():
        if meaning := field.description:
            choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
            default = defaults.get(prefix + name)
            if any(f"`{choice}`" not in meaning for choice in choices[1:]):
                meaning += f" One of {', '.join(f'`{choice}`' for choice in choices)}."
            key = name if default in (None, []) else f"{name}: {_shown(default)}"
            yield f"- `{key}`. {meaning}"


def with_settings(page: str) -> str:
    """`page`, with its last section written anew."""
    settings = Settings.from_values({})
    defaults = plain_values(settings)
    sections = {name: type(value) for name, value in settings if isinstance(value, BaseModel)}
    lines = [page.partition(_TITLE)[0] + _TITLE, _HEAD, *_items(Settings, "", defaults)]
    for name, model in (sections | {"profile.budgets": BudgetSettings}).items():
        lines += [f"\n### {name}\n\n{model.__doc__}\n", *_items(model, f"{name}.", defaults)]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    path = Path(sys.argv[1])
    write_text(path, with_settings(path.read_text()))
