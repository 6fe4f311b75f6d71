"""Generates the table of settings from the models: `python -m cubectl.cli.reference FILE`."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from cubectl.files import write_text
from cubectl.settings import Settings
from cubectl.settings.loading import plain_values
from cubectl.settings.sections.profile import BudgetSettings

_HEAD = """\
# Settings

Every key of `cubectl.yaml`, generated from the code by `make schemas`. [config.md](config.md) tells
where values come from. A key that starts with "Gate" is checked by `cubectl check`.
"""


def _table(model: type[BaseModel], prefix: str, defaults: dict[str, Any]) -> Iterator[str]:
    yield "| Key | Default | Meaning |\n|---|---|---|"
    for name, field in model.model_fields.items():
        if field.description:
            default = defaults.get(prefix + name)
            text = default if isinstance(default, str) else json.dumps(default)
            meaning = field.description
            if get_origin(field.annotation) is Literal and len(get_args(field.annotation)) > 1:
                meaning += f" One of {', '.join(f'`{v}`' for v in get_args(field.annotation))}."
            cells = f"`{name}`", "" if default in (None, []) else f"`{text}`", meaning
            yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def reference() -> str:
    settings = Settings.from_values({})
    defaults = plain_values(settings)
    sections = {name: type(value) for name, value in settings if isinstance(value, BaseModel)}
    lines = [_HEAD, *_table(Settings, "", defaults)]
    for name, model in (sections | {"profile.budgets": BudgetSettings}).items():
        lines += [f"\n## {name}\n\n{model.__doc__}\n", *_table(model, f"{name}.", defaults)]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    write_text(Path(sys.argv[1]), reference())
