from collections import Counter

import pytest

from cubectl import spirv
from cubectl.spirv.extraction import extraction_paths
from tests.spirv.support import kernel, oracle_stacks


def rows(report):
    return {row.name: (row.self, row.inclusive, row.inlined_copies) for row in report.rows}


@pytest.mark.parametrize(
    ("by", "name_of"),
    [
        ("function", lambda frame: frame[0]),
        ("file", lambda frame: frame[1]),
        ("line", lambda frame: f"{frame[1]}:{frame[2]}" if frame[2] else None),
    ],
)
def test_counts_agree_with_the_disassembly(glslang_outputs, by, name_of):
    # Emitted again, so that all code has a scope for the oracle to name.
    data = spirv.emit(spirv.parse_module(glslang_outputs["inlined"])).data
    found = [stack for stack in oracle_stacks(data) if stack]
    own = Counter(name_of(stack[0]) for stack in found)
    inclusive = Counter(name for stack in found for name in set(map(name_of, stack)))
    report = spirv.size([spirv.parse_module(data)], by)
    for name in inclusive.keys() - {None}:
        assert rows(report)[name][:2] == (own[name], inclusive[name])
    assert sum(row.self for row in report.rows) == len(oracle_stacks(data))


def test_two_calls_on_one_line_are_two_copies(glslang_outputs):
    report = spirv.size([spirv.parse_module(glslang_outputs["inlined"])])
    assert {name: row[2] for name, row in rows(report).items()} == {
        "main": 0,
        "mix_up": 1,
        "square": 4,
    }


def test_bytes_are_shared_out_between_code_and_debug_info():
    module = spirv.parse_module(kernel())
    totals = spirv.size([module, module]).totals
    assert totals.code_bytes == 2 * len(spirv.strip(module))
    assert totals.code_bytes + totals.debug_bytes == totals.bytes == 2 * len(kernel())


def test_a_diff_follows_a_function_that_moved():
    grown = kernel(
        ("%20 =", "%19 = OpIAdd %int %one %one\n%20 ="), ("%type %m %u4", "%type %m %u3")
    )
    report = spirv.size([spirv.parse_module(grown)], base=[spirv.parse_module(kernel())])
    assert [(row.name, row.self_change, row.inclusive_change) for row in report.rows] == [
        ("add", 1, 1),
        ("scale", 0, 1),
        ("twice", 0, 1),
    ]


def test_the_inline_tree():
    tree = spirv.inline_tree([spirv.parse_module(kernel())])
    assert [(n.depth, n.function, n.call_line, n.self, n.inclusive) for n in tree] == [
        (0, "scale", None, 7, 9),
        (1, "twice", 2, 1, 2),
        (2, "add", 5, 1, 1),
    ]


def test_annotation_skips_the_preamble_that_glslang_adds(glslang_outputs):
    files = spirv.annotate([spirv.parse_module(glslang_outputs["op-line"])]).files
    busiest = max(files[0].lines, key=lambda line: line.self)
    assert busiest.text.strip().startswith("values[at] =")


def test_extraction_paths_stay_inside_and_apart():
    wanted = {
        "/a/b.rs": "a/b~2.rs",
        "a/b.rs": "a/b.rs",
        "../../etc/x": "__/__/etc/x",
        "C:\\w\\k.rs": "C/w/k.rs",
        "a": "a~2",
        "a/b.rs/c": "a/b~3.rs/c",
        "": "unnamed",
    }
    paths = extraction_paths(spirv.Source(path, b"text") for path in wanted)
    assert len(set(paths.values())) == len(wanted)
    assert not any(parent in paths.values() for path in paths.values() for parent in path.parents)
    for source, path in paths.items():
        assert "~" in wanted[source.path] or str(path) == wanted[source.path]
