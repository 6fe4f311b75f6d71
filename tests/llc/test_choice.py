import pytest

from cubectl.errors import InputError
from cubectl.llc.choice import choose_domain
from cubectl.llc.sysfs import read_topology
from cubectl.workflow.placement.starting import cautions
from tests.llc import trees
from tests.llc.trees import add_gpu, build_tree, put


def choose(root, allowed=None, **options):
    topology = read_topology(root)
    return choose_domain(topology, frozenset(allowed or topology.online), **options)


@pytest.fixture
def four(tmp_path):
    return build_tree(tmp_path, *((3, 32768, range(n, n + 4)) for n in (0, 4, 8, 12)))


def test_the_gpu_outweighs_size_and_size_outweighs_load(tmp_path):
    def first_is_idle():
        return dict.fromkeys(range(8), 1.0)

    choice = choose(trees.x3d(tmp_path), idle_shares=first_is_idle)
    assert (choice.domain.id, choice.reasons) == (1, ("the largest cache",))
    add_gpu(tmp_path, "0000:01:00.0", "0-7,16-23")
    choice = choose(tmp_path)
    assert (choice.domain.id, choice.reasons) == (0, ("near GPU 0000:01:00.0",))


def test_load_breaks_a_tie_near_the_gpu_but_a_management_chip_counts_for_nothing(four):
    add_gpu(four, "0000:02:00.0", "0-7", vendor="0x1a03")
    add_gpu(four, "0000:c1:00.0", "8-15")
    choice = choose(four, idle_shares=lambda: {0: 1.0, 1: 1.0, 8: 0.2, 12: 0.9})
    assert (choice.domain.id, choice.reasons) == (3, ("near GPU 0000:c1:00.0", "the idlest"))


@pytest.mark.parametrize("address", ["0000:3b:00.0", "00000000:3B:00.0", "3b:00.0"])
def test_ranks_take_turns_over_the_domains_near_their_gpu(four, address):
    add_gpu(four, "0000:1a:00.0", "0-7")
    add_gpu(four, "0000:3b:00.0", "8-15")
    assert [choose(four, rank=n).domain.id for n in range(6)] == [0, 1, 2, 3, 0, 1]
    assert [choose(four, rank=n, gpu=address).domain.id for n in range(3)] == [2, 3, 2]


def test_cores_without_an_l3_are_never_chosen_unasked(tmp_path):
    root = trees.meteor_lake(tmp_path)
    assert choose(root, rank=1).domain.id == 0
    assert choose(root, domain=1).cpus == {20, 21}


def test_only_allowed_cpus_that_are_not_isolated_are_used(four):
    put(four, "devices/system/cpu", isolated="7,12-15")
    assert choose(four, [3, 5, 6, 7]).cpus == {5, 6}
    assert choose(four, [12, 13]).cpus == {12, 13}


@pytest.mark.parametrize(
    ("allowed", "options", "message"),
    [
        (None, {"domain": 4}, "there is no domain 4"),
        ([0, 1], {"domain": 2, "force": True}, r"none of the allowed CPUs \(0-1\) is in domain 2"),
        ([0, 4, 5], {"domain": 0}, "domain 0 has fewer than two allowed CPUs"),
        ([0, 4], {}, "each domain has fewer than two"),
        (None, {"gpu": "0"}, "expected a PCI address"),
        (None, {"gpu": "3b:00.0"}, "no GPU is at"),
        (None, {"domain": 0, "rank": 1}, "a rank picks the domain"),
    ],
)
def test_refusals(four, allowed, options, message):
    with pytest.raises(InputError, match=message):
        choose(four, allowed, **options)


def test_contradicting_lists_are_shown_but_not_used(cubectl, four):
    put(four, "devices/system/cpu/cpu4/cache/index0", shared_cpu_list="3-4")
    assert "under two of these caches" in cubectl("llc", "show", "--sysroot", four).stderr
    with pytest.raises(InputError, match="no placement is safe"):
        choose(four, force=True)


def test_a_domain_of_one_core_earns_a_warning(four):
    put(four, "devices/system/cpu/cpu4/topology", thread_siblings_list="4-7")
    topology = read_topology(four)
    [warning] = cautions(topology, topology.within(topology.online))
    assert warning.startswith("domain 1 is one core")
