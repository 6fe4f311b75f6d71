import json
import os
import sys
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cubectl.llc.cpulist import format_cpu_list, parse_cpu_list, parse_cpu_mask
from cubectl.llc.sysfs import read_topology
from tests.llc import trees
from tests.llc.trees import build_tree, linux_only, put

CPU = "devices/system/cpu"


def domains(layout):
    return [(row["cpus"], row["level"], row["size_kib"]) for row in layout["domains"]]


def test_every_captured_tree(cubectl, shared_data, oracle):
    expectations = json.loads((shared_data / "topologies" / "expected.json").read_text())
    assert len(expectations) == 15
    for archive, expected in expectations.items():
        oracle("tar", "-xf", shared_data / "topologies" / archive)
        layout = cubectl("llc", "show", "--sysroot", expected["root"], "--json").json
        columns = (expected[key] for key in ("domains", "levels", "sizes_kib"))
        assert domains(layout) == list(zip(*columns, strict=True)), archive
        assert [row["id"] for row in layout["domains"]] == list(range(len(expected["domains"])))
        assert (layout["online"], layout["unknown"]) == (expected["online"], expected["unknown"])
        assert not layout["overlapping"]
        if gpus := expected.get("gpu_local_cpus"):
            assert {gpu["address"]: gpu["local_cpus"] for gpu in layout["gpus"]} == gpus
        if cpuset := expected.get("cpuset"):
            assert layout["allowed"] == cpuset["allowed"]
            assert [row["allowed"] for row in layout["domains"] if row["allowed"]] == cpuset[
                "domains"
            ]
        assert cubectl("llc", "show", "--sysroot", expected["root"]).status == 0


@linux_only
def test_this_machine_agrees_with_hwloc(cubectl, oracle):
    xml = oracle("lstopo-no-graphics", "--no-io", "--disallowed", "--of", "xml", "-")
    expected = []

    def outermost_caches(parent):
        for node in parent.findall("object"):
            if node.get("type") in {f"L{level}Cache" for level in range(1, 6)}:
                units = (unit for unit in node.iter("object") if unit.get("type") == "PU")
                cpus = sorted(int(unit.get("os_index")) for unit in units)
                expected.append((cpus, int(node.get("depth")), int(node.get("cache_size")) // 1024))
            else:
                outermost_caches(node)

    outermost_caches(ElementTree.fromstring(xml))
    layout = cubectl("llc", "show", "--json").json
    assert domains(layout) == [(format_cpu_list(cpus), *rest) for cpus, *rest in sorted(expected)]
    assert parse_cpu_list(layout["allowed"]) == os.sched_getaffinity(0)


def test_x3d_has_two_sizes(cubectl, tmp_path):
    layout = cubectl("llc", "show", "--sysroot", trees.x3d(tmp_path), "--json").json
    assert domains(layout) == [("0-7,16-23", 3, 32768), ("8-15,24-31", 3, 98304)]
    assert layout["allowed"] == "0-31"


def test_meteor_lake_has_cores_that_stop_at_l2(cubectl, tmp_path):
    layout = cubectl("llc", "show", "--sysroot", trees.meteor_lake(tmp_path), "--json").json
    assert domains(layout) == [("0-19", 3, 24576), ("20-21", 2, 2048)]


def test_2048_cpus_make_64_short_lines(cubectl, tmp_path):
    firsts = range(0, 1024, 16)
    caches = [(3, 32768, [*range(n, n + 16), *range(n + 1024, n + 1040)]) for n in firsts]
    result = cubectl("llc", "show", "--sysroot", build_tree(tmp_path, *caches))
    rows = result.stdout.splitlines()[1:65]
    assert [row.split()[-1] for row in rows] == [
        f"{n}-{n + 15},{n + 1024}-{n + 1039}" for n in firsts
    ]
    assert max(map(len, rows)) <= 80
    assert "span 64 last-level caches" in result.stdout


def test_the_mask_stands_in_for_a_list_that_omits_its_own_cpu(tmp_path):
    build_tree(tmp_path, (3, 64, [0, 1]), (3, 64, [2, 3]))
    put(tmp_path, f"{CPU}/cpu2/cache/index0", shared_cpu_list="0-1", shared_cpu_map="c\0")
    put(tmp_path, f"{CPU}/cpu2/cache/index1", level=4, type="Instruction", shared_cpu_list="2")
    assert [domain.cpus for domain in read_topology(tmp_path).domains] == [{0, 1}, {2, 3}]


def test_a_cpu_without_caches_is_named_and_not_guessed(cubectl, tmp_path):
    build_tree(tmp_path, (3, 64, [0, 1]), (3, 64, [2]))
    put(tmp_path, f"{CPU}/cpu2/cache/index0", level="")
    result = cubectl("llc", "show", "--sysroot", tmp_path)
    assert "No cache information for CPUs 2." in result.stdout


def test_gpus_and_numa_nodes(cubectl, tmp_path):
    trees.x3d(tmp_path)
    put(tmp_path, "devices/system/node/node1", cpulist="8-15,24-31")
    trees.add_gpu(tmp_path, "0000:03:00.0", "0-31", vendor="0x1a03", node=-1, kind="0x030000")
    trees.add_gpu(tmp_path, "0000:c1:00.0", "8-15,24-31", vendor="0x1002", node=1, kind="0x120000")
    trees.add_gpu(tmp_path, "0000:c2:00.0", "0-7", kind="0x020000")
    layout = cubectl("llc", "show", "--sysroot", tmp_path, "--json").json
    rows = [(row["numa_nodes"], row["gpus"]) for row in layout["domains"]]
    assert rows == [([], []), ([1], ["0000:c1:00.0"])]
    assert [(gpu["vendor"], gpu["numa_node"]) for gpu in layout["gpus"]] == [
        ("ASPEED", None),
        ("AMD", 1),
    ]


def test_a_wrong_sysroot_is_not_a_machine_without_caches(cubectl):
    result = cubectl("llc", "show", "--sysroot", ".")
    assert result.status == 2
    assert "no CPUs under sys/devices/system/cpu" in result.stderr


def test_on_another_system_only_a_captured_tree_is_shown(cubectl, tmp_path, monkeypatch):
    cubectl("llc", "show", "--sysroot", trees.x3d(tmp_path))
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    assert "span 2 last-level caches" in cubectl("llc", "show", "--sysroot", tmp_path).stdout
    pid = str(os.getpid())
    for command in (["show"], ["exec", "true"], ["apply", "--pid", pid], ["follow", "--pid", pid]):
        result = cubectl("llc", *command)
        assert (result.status, "needs Linux" in result.stderr) == (2, True)


@given(st.frozensets(st.integers(0, 2100), max_size=40) | st.frozensets(st.integers(0, 12)))
def test_lists_and_masks_round_trip(cpus):
    assert parse_cpu_list(format_cpu_list(cpus)) == cpus
    bits = sum(1 << cpu for cpu in cpus)
    words = [f"{bits >> shift & 0xFFFFFFFF:08x}" for shift in range(2112, -1, -32)]
    assert parse_cpu_mask(",".join(words)[5:]) == cpus


def test_list_syntax():
    assert parse_cpu_list("0-3,8,10-11,2-4\n") == {0, 1, 2, 3, 4, 8, 10, 11}
    assert format_cpu_list([11, 10, 8, 0, 1, 2]) == "0-2,8,10-11"
    for wrong in ("0-x", "3-1", "-1", "0-999999999"):
        with pytest.raises(ValueError, match="expected a list"):
            parse_cpu_list(wrong)


@given(
    st.sampled_from(["level", "type", "size", "shared_cpu_list", "shared_cpu_map"]),
    st.text("0123456789,-fK²\0 ", max_size=12),
)
def test_a_garbled_file_never_invents_a_cpu(tmp_path_factory, name, text):
    root = build_tree(tmp_path_factory.mktemp("tree"), (3, 64, [0]), (3, 64, [1]))
    put(root, f"{CPU}/cpu0/cache/index0", **{name: text})
    topology = read_topology(root)
    assert topology.unknown.union(*(domain.cpus for domain in topology.domains)) == {0, 1}
