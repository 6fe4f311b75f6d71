"""Damaged modules give an InputError or a result, never another exception.

FUZZ_ROUNDS=20000 makes this a longer fuzzing run.
"""

import os
import random
from array import array
from contextlib import suppress

from cubectl import spirv
from cubectl.errors import InputError
from cubectl.spirv.debug_map import DebugMap, MapPrintf
from cubectl.spirv.extraction import extraction_paths
from cubectl.spirv.leaks import absolute_paths, embedded_texts
from cubectl.spirv.reader import index_module
from cubectl.spirv.stripping import strip_index
from tests.spirv.support import kernel, recorded

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "400"))


def mutated(data, rng):
    starts = spirv.parse_module(data).binary.starts
    words = array("I", data)
    parts = [words[start : start + (words[start] >> 16)] for start in starts]
    for _ in range(rng.choice([1, 1, 2, 4])):
        at = rng.randrange(len(parts))
        part, kind = parts[at], rng.randrange(7)
        if kind == 0:
            del parts[at]
        elif kind == 1:
            parts.insert(rng.randrange(len(parts)), part[:])
        elif kind == 2:
            del part[rng.randint(1, len(part)) :]
            part[0] = len(part) << 16 | part[0] & 0xFFFF
        elif kind == 3:
            part[0] = part[0] & ~0xFFFF | rng.choice(parts)[0] & 0xFFFF
        else:
            values = [0, 1, 0xFFFFFFFF, rng.getrandbits(32), rng.randrange(words[3])]
            part[rng.randrange(len(part))] = rng.choices(values, [1, 1, 1, 1, 6])[0]
    return data[:20] + b"".join(part.tobytes() for part in parts)


def use_everything(data, rng):
    with suppress(InputError):
        strip_index(index_module(data, "m"), keep_build_id=True)
    try:
        module = spirv.parse_module(data)
    except InputError as error:
        assert error.offset is not None  # noqa: PT017
        return False
    some_id = rng.randrange(1, 150)
    printf = MapPrintf(str(some_id), "%d", (rng.randrange(1, 150),))
    for action in (
        lambda: spirv.summarize(module),
        lambda: spirv.lint_module(module),
        lambda: spirv.size([module], "line", [module]),
        lambda: spirv.inline_tree([module]),
        lambda: spirv.annotate([module], with_instructions=True),
        lambda: spirv.locate(module, f"%{some_id}"),
        lambda: spirv.locate(module, str(rng.randrange(len(data)))),
        lambda: (absolute_paths(module), embedded_texts(module), extraction_paths(module.sources)),
        lambda: spirv.strip_text(module),
        lambda: spirv.remap(module, [spirv.PrefixRule("src", "/x")]),
        lambda: spirv.format_map(spirv.dump(module)),
        lambda: spirv.emit(module, style=rng.choice(["non-semantic", "op-line"])),
        lambda: spirv.emit(module, DebugMap(printf=(printf,))),
    ):
        with suppress(InputError):
            action()
    return True


def test_seeded_mutations(glslang_outputs):
    originals = [kernel(), kernel(), glslang_outputs["op-line"], glslang_outputs["full"]]
    originals.append(recorded("0.10", "gelu")[0].read_bytes())
    opened = 0
    for number in range(ROUNDS):
        rng = random.Random(number)
        opened += use_everything(mutated(rng.choice(originals), rng), rng)
    assert ROUNDS / 4 < opened < ROUNDS
