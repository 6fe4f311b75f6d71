"""The hooked build, on a small workspace whose own crate stands for CubeCL."""

import os
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest

from cubectl.errors import InputError
from cubectl.probes.hooks import edits
from cubectl.probes.hooks.cargo_command import CargoCommand
from cubectl.probes.hooks.preparing import prepare
from cubectl.probes.hooks.programs import HookedProgram, plain_function
from cubectl.profile.readers.hooks.records import Kind, read_records
from cubectl.workflow.recording.origins.building import build_to, hooked
from tests.support import DEV_CACHE, find_oracle

EDITS = """
[[cubecl-runtime."src/lib.rs"]]
find = "pub fn upload(bytes: u64) -> u64 {"
put = "@ let _hook = $scope($UPLOAD, [bytes]);"
"""
CALLS = """\
#[inline(never)]
fn first(n: u64) -> u64 {
    cubecl::upload(n) // first
}
#[inline(never)]
fn second(n: u64) -> u64 {
    cubecl::upload(n) // second
}
struct Model;
impl Model {
    #[inline(always)]
    fn forward(&self, n: u64) -> u64 {
        first(n) // forward
    }
}
fn main() {
    let n = std::env::args().count() as u64;
    let sum = Model.forward(n); // main 1
    println!("{}", sum + second(n)); // main 2
    if std::env::args().any(|word| word == "crash") {
        std::thread::sleep(std::time::Duration::from_millis(900));
        std::process::abort();
    }
}
#[test]
fn runs() {
    main()
}
"""


def package(name, dependency=""):
    head = f'[package]\nname = "{name}"\nversion = "0.11.0"\nedition = "2024"'
    return f"{head}\n[dependencies]\n{dependency}"


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    find_oracle("cargo")
    monkeypatch.setenv("XDG_CACHE_HOME", str(DEV_CACHE / "user-cache"))
    monkeypatch.delenv("CARGO_TARGET_DIR", raising=False)
    sources = tmp_path / "hooks"
    shutil.copytree(edits.SOURCES, sources, ignore=shutil.ignore_patterns("glue"))
    (sources / "edits.toml").write_text(EDITS)
    monkeypatch.setattr(edits, "SOURCES", sources)
    monkeypatch.setattr(edits, "edits", edits.edits.__wrapped__)
    monkeypatch.setattr("cubectl.probes.hooks.preparing.edits", edits.edits)
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["app", "tool"]\nexclude = ["vendor"]\n'
        'resolver = "3"\n[profile.release]\nstrip = true\n',
        "app/Cargo.toml": package("app", 'cubecl = { path = "../vendor/cubecl" }')
        + '\n[[bench]]\nname = "own"\nharness = false\n',
        "app/benches/own.rs": CALLS,
        "app/src/main.rs": CALLS,
        "app/examples/demo.rs": CALLS,
        "tool/Cargo.toml": package("tool"),
        "tool/src/main.rs": "fn main() {}",
        "vendor/cubecl/Cargo.toml": package("cubecl", 'cubecl-runtime = { path = "../runtime" }'),
        "vendor/cubecl/src/lib.rs": "pub use cubecl_runtime::upload;",
        "vendor/runtime/Cargo.toml": package("cubecl-runtime"),
        "vendor/runtime/src/lib.rs": "#[inline(never)]\npub fn upload(bytes: u64) -> u64 {\n"
        "    std::hint::black_box(bytes) + 1\n}\n",
    }
    root = tmp_path / "a project"
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(textwrap.dedent(text))
    monkeypatch.chdir(root)
    return root


def own_stacks(command, expected_status=0):
    """The text of the user's lines in each stack that the hooks record."""
    build = hooked(command, os.environ, lambda _: None)
    file = Path("../records").absolute()
    file.write_bytes(b"")
    variables = {"CUBECTL_HOOKS_LIBRARY": str(build.library), "CUBECTL_HOOKS_FILE": str(file)}
    done = subprocess.run(build.command, env=os.environ | build.variables | variables)
    assert done.returncode == expected_status
    with file.open("rb") as stream:
        [records] = read_records(stream, "records", [Kind.STACK]).values()
    program = HookedProgram.open(Path(os.fsdecode(records.program)))
    stacks = []
    for stack in records.named[Kind.STACK]:
        addresses = records.words(Kind.STACK, stack)
        frames = [frame for address in addresses for frame in program.frames_at(address)]
        lines = [f for f in frames if f.is_own and "//" in (f.text or "")]
        assert all(frame.file.startswith("app/") for frame in lines)
        stacks.append([frame.text.partition("// ")[2] for frame in lines])
    return stacks


EXPECTED = [["first", "forward", "main 1"], ["second", "main 2"]]


@pytest.mark.parametrize(
    "words",
    [
        "run -q -p app",
        "run -q --release --bin app",
        "run -qr -papp --example demo",
        "run -q --release -p app --config profile.release.lto=true --target-dir elsewhere",
        "test -q -p app --bins runs",
        "bench -q -p app --bench own",
    ],
)
def test_each_call_has_its_own_line_in_spite_of_inlining_tail_calls_and_merging(workspace, words):
    assert own_stacks(["cargo", *words.split()]) == EXPECTED


def test_the_plain_build_and_the_sources_stay_as_they_are(workspace):
    plain = ["cargo", "build", "--release", "-p", "app"]
    subprocess.run(plain, check=True)

    def state():
        files = (p for p in workspace.rglob("*") if "cubectl-origins" not in p.parts)
        return {p: p.read_bytes() for p in files if p.is_file() and p.name != ".rustc_info.json"}

    before = state()
    assert own_stacks(["cargo", "run", "--release", "-p", "app"]) == EXPECTED
    assert state() == before
    assert "Compiling" not in subprocess.run(plain, capture_output=True, text=True).stderr
    assert b"cubectl" not in (workspace / "target/release/app").read_bytes()


def test_only_the_first_build_is_announced_and_the_next_compiles_nothing(workspace, capfd):
    notes = []
    for _ in range(2):
        capfd.readouterr()
        hooked(["cargo", "run", "-p", "app"], os.environ, notes.append)
    assert len(notes) == 1
    assert "Compiling" not in capfd.readouterr().err


def test_changed_edits_are_compiled(workspace):
    command = ["cargo", "run", "-p", "app"]
    hooked(command, os.environ, lambda _: None)
    (edits.SOURCES / "edits.toml").write_text(EDITS.replace("@ ", "@ broken "))
    with pytest.raises(InputError, match="build with hooks failed"):
        hooked(command, os.environ, lambda _: None)


def test_a_wrapper_that_is_set_still_sees_every_crate(workspace, monkeypatch):
    wrapper = workspace.parent / "wrapper"
    wrapper.write_text(f'#!/bin/sh\necho "$CARGO_PKG_NAME" >> {wrapper}.log\nexec "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("RUSTC_WRAPPER", str(wrapper))
    assert own_stacks(["cargo", "run", "-p", "app"]) == EXPECTED
    assert set(Path(f"{wrapper}.log").read_text().split()) == {"app", "cubecl", "cubecl-runtime"}


def test_a_built_program_needs_no_compiler_and_a_crash_loses_under_a_second(workspace, monkeypatch):
    [program] = build_to(Path("../kept"), ["cargo", "run", "-rp", "app"], os.environ, print)
    shutil.rmtree(workspace / "target")
    monkeypatch.setenv("PATH", "")
    assert own_stacks([str(program), "crash"], expected_status=-6) == EXPECTED


def test_other_code_is_refused_by_name_before_any_build(workspace):
    (workspace / "vendor/runtime/src/lib.rs").write_text("pub fn upload(n: u64) -> u64 { n }")
    with pytest.raises(InputError, match=r"do not fit cubecl-runtime 0\.11\.0") as refusal:
        prepare(CargoCommand.parse(["cargo", "run", "-p", "app"]), os.environ)
    assert "profile summary" in refusal.value.fix
    assert not (workspace / "target").exists()


@pytest.mark.parametrize(
    ("command", "problem"),
    [
        (["cargo", "run", "-p", "tool"], "nothing that uses CubeCL"),
        (["cargo", "build"], "has to build the program"),
        (["true"], "has to build the program"),
    ],
)
def test_a_command_that_builds_nothing_to_record_is_refused(workspace, command, problem):
    with pytest.raises(InputError, match=problem):
        hooked(command, os.environ, print)


def test_a_cargo_that_is_not_one_is_refused(workspace):
    (fake := Path("cargo")).write_text("#!/bin/sh\n")
    fake.chmod(0o755)
    with pytest.raises(InputError, match="did not describe the project"):
        hooked(["./cargo", "run"], os.environ, print)


@pytest.mark.parametrize(
    ("given", "building", "rest"),
    [
        ("cargo r --release train --epochs 2", "cargo build --release", "train --epochs 2"),
        ("env A=1 cargo +nightly run -F a -- -p", "env A=1 cargo +nightly build -F a", "-- -p"),
        ("cargo test gelu --no-fail-fast -j2", "cargo test --no-run -j 2", "gelu"),
        ("cargo bench --bench x -- --save", "cargo bench --no-run --bench=x", "-- --save"),
    ],
)
def test_the_program_s_words_are_told_from_cargo_s(given, building, rest):
    command = CargoCommand.parse(given.split())
    assert command.building()[:-1] == building.split()
    assert list(command.rest) == rest.split()


@pytest.mark.parametrize(
    ("name", "plain"),
    [
        ("<app::Model<B> as burn::TrainStep<I, O>>::step", "app::Model::step"),
        ("app::Block<B>::forward::{{closure}}", "app::Block::forward::{{closure}}"),
        ("<app::Block>::forward::<3>", "app::Block::forward"),
        ("burn::ops::<impl burn::Add<T> for burn::Tensor<_, K>>::add", "burn::ops::Tensor::add"),
        ("burn::float::<impl burn::Tensor<_>>::exp", "burn::float::Tensor::exp"),
    ],
)
def test_a_function_is_named_by_its_type_alone(name, plain):
    assert plain_function(name) == plain
