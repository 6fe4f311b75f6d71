"""Generates schemas/ from the models: `python -m cubectl.cli.schemas DIR [GROUP...]`.

A command module lists its result types in `json_outputs()`, by dotted command name, and the files
that it reads in `documents()`, if it has any.
"""

import json
import sys
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from cubectl.cli.main import COMMANDS
from cubectl.cli.output import schema_id
from cubectl.files import write_text

_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def _output_schema(command: str, result: type[Any]) -> dict[str, Any]:
    schema = TypeAdapter(result).json_schema(mode="serialization")
    return schema | {
        "title": f"cubectl {command.replace('.', ' ')} --json",
        "properties": {"schema": {"const": schema_id(command)}, **schema["properties"]},
        "required": ["schema", *schema.get("required", [])],
    }


def generate(groups: Iterable[str]) -> dict[str, str]:
    """The text of each schema, by file name."""
    schemas = {}
    for group in groups:
        module = import_module(f"cubectl.cli.{group}")
        for command, result in module.json_outputs().items():
            schemas[f"{command}.output.json"] = _output_schema(command, result)
        for name, model in getattr(module, "documents", dict)().items():
            schemas[f"{name}.schema.json"] = TypeAdapter(model).json_schema()
    return {name: json.dumps(_DIALECT | body, indent=2) + "\n" for name, body in schemas.items()}


if __name__ == "__main__":
    for file_name, text in generate(sys.argv[2:] or COMMANDS).items():
        write_text(Path(sys.argv[1], file_name), text)
