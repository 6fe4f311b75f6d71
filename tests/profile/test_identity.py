import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cubectl.profile import read_log
from cubectl.profile.model.identity import EntryPoint, Known, named_entry_points
from cubectl.profile.model.names import base_name, matches
from cubectl.profile.model.operations import family_of, folded
from tests.support import RECORDINGS


def kernels(*entry_points, **options):
    return [n.kernel for n in named_entry_points([*map(EntryPoint, entry_points)], **options)]


@pytest.mark.parametrize("name", ["0.10", "0.12", "cuda-0.10"])
def test_an_entry_point_alone_gives_the_name_that_the_log_has(name):
    log = read_log(io.BytesIO((RECORDINGS / name / "everything.log").read_bytes()))
    assert len(log.known) == 6
    found = kernels(*(known.entry_point for known in log.known))
    for ours, known in zip(found, log.known, strict=True):
        logged = next(one.kernel for one in log.variants if one.logged == known.label)
        assert matches(ours, logged)
        assert matches(logged, ours)


def test_burn_s_names_come_from_its_log_by_hash(shared_data):
    log = read_log(io.BytesIO((shared_data / "logs" / "burn-0.22-medium.log.gz").read_bytes()))
    entry_points = [EntryPoint(known.entry_point) for known in log.known]
    assert set(named_entry_points(entry_points, log.known)) == set(log.variants)
    alone = {base_name(name.kernel) for name in named_entry_points(entry_points)}
    assert alone == {base_name(name.kernel) for name in log.variants}


def test_other_programs_kernels_keep_their_names():
    theirs = ["mul_mat_f32", "ampere_sgemm_32x32_tn", "main", "void at::fill<float>(float*)"]
    assert kernels(*theirs) == theirs
    assert kernels(*theirs[1:], "elemwise_fuse", is_cubecl=True) == [*theirs[1:], "ElemwiseFuse"]
    assert base_name("void at::(anonymous namespace)::fill<a::b, 4>(float*)") == "at::fill"


def test_without_hashes_the_order_of_compilation_links_variants():
    known = [Known(f"Binop | {op}", "binop_c_f32") for op in ("Add", "Mul")]
    both = [EntryPoint("binop_c_f32", code) for code in (1, 2)]
    assert [name.kernel for name in named_entry_points(both, known)] == [
        "Binop | Add",
        "Binop | Mul",
    ]
    assert named_entry_points(both[:1], known)[0].kernel == "Binop | f32"


def unfolded(text):
    ops = []
    for group in text.replace(" × ", "×").replace("(", "|").split("|"):
        inside, closed, rest = group.rpartition(")")
        words = rest.split()
        if closed:
            ops += inside.split() * int(words.pop(0)[1:])
        for word in words:
            op, _, count = word.partition("×")
            ops += [op] * int(count or 1)
    return tuple(ops)


@given(st.lists(st.sampled_from(["Add", "Mul", "Tanh"]), max_size=40).map(tuple))
def test_folding_loses_no_operation(ops):
    assert unfolded(folded(ops)) == ops


def test_repeats_are_folded_where_that_is_shorter():
    assert folded(("Add", *("Tanh", "Exp", "Log") * 14, "Tanh")) == "Add (Tanh Exp Log) × 14 Tanh"
    assert folded(("Mul", "Mul", "Add")) == "Mul Mul Add"


@pytest.mark.parametrize(
    ("function", "path", "family"),
    [
        ("MatmulEntry", "cubek_matmul::batch::MatmulEntry<f32>", "matmul"),
        ("ImplicitGemm", "cubek_convolution::kernels::ImplicitGemm", "convolution"),
        ("ReduceKernelFused", None, "reduction"),
        ("KernelScalarBinop", None, "elementwise"),
        ("SelectKernel", None, "indexing"),
        ("CopyKernelPack", None, "copies and layout"),
        ("PrngKernel", None, "random"),
        ("flash::flash_fwd_kernel", None, "attention"),
        ("ampere_sgemm_32x32_sliced1x4_tn", None, "matmul"),
        ("Orbit", "app::kernels::orbit::Orbit", "other"),
        ("ConvertColour", None, "other"),
    ],
)
def test_families(function, path, family):
    assert family_of(function, path) == family


def test_burn_s_fused_kernels_are_told_by_their_operations(cubectl, shared_data, tmp_path):
    medium, wasteful = (shared_data / f"logs/burn-0.22-{n}.log.gz" for n in ("medium", "wasteful"))
    listed = cubectl("profile", "kernels", medium, "--json")
    fused = listed.json["kernels"][0]
    ops = {variant["name"]: " ".join(variant["ops"]) for variant in fused["variants"]}
    assert ops["ElemwiseFuse_e5d2099f"] == "Mul Mul Add Mul Mul Mul Add Mul Sqrt Add Div Mul Sub"
    assert ops["ElemwiseFuse_3dac20af"] == "Div Erf Add Mul Div"
    assert (len(ops), fused["crate"], listed.stderr) == (30, "burn_cubecl_fusion", "")

    (row,) = cubectl("profile", "summary", medium, "--match", "Erf Add", "--json").json["kernels"]
    assert (row["name"], row["launches"]) == ("ElemwiseFuse_3dac20af", 20)
    cubectl("profile", "kernels", medium, "--match", row["name"], "--extract", "out")
    assert [path.name for path in (tmp_path / "out").iterdir()] == [f"{row['name']}.spvasm"]

    old, new = (
        set(read_log(io.BytesIO(path.read_bytes())).variants) for path in (medium, wasteful)
    )
    assert sum("Tanh" in name.ops for name in new - old) == 11


def test_an_abridged_name_finds_its_kernel():
    assert matches("MatmulEntry | Args | Simple | Row_0a1b2c3d", "MatmulEntry…_0a1b2c3d")
    assert matches("MatmulEntry | Args | Simple | Row", "MatmulEntry | Simple | …")
    assert not matches("MatmulEntry | Args | Double | Row", "MatmulEntry | Simple | …")
