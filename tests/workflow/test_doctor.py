import json
import shutil
from pathlib import Path

import pytest

from cubectl.workflow.doctor import machine
from cubectl.workflow.doctor.probes import LABELS, ProbeState
from tests import real_app
from tests.probes import mock_cuda
from tests.support import RECORDINGS

SPIRV = '[dependencies]\ncubecl = { version = "0.10", features = ["wgpu-spirv"] }'


@pytest.fixture(autouse=True)
def _no_gpu(monkeypatch, request):
    if "probe" not in request.node.name:
        absent = dict.fromkeys(LABELS, ProbeState("absent", "no driver", "install one"))
        monkeypatch.setattr("cubectl.workflow.doctor.try_probes", lambda: absent)


def project(release="0.10.0", manifest=SPIRV):
    Path("Cargo.toml").write_text(manifest)
    Path("Cargo.lock").write_text(f'[[package]]\nname = "cubecl"\nversion = "{release}"\n')


def problems(cubectl):
    result = cubectl("doctor", "--json")
    findings = result.json["findings"]
    assert all(finding["fix"] for finding in findings)
    found = ["{subject}: {message}; {fix}".format(**f) for f in findings if f["severity"] != "note"]
    assert (result.status, result.json["healthy"]) == (int(bool(found)), not found)
    return found


def test_a_sound_project(cubectl):
    assert "no Cargo project here" in cubectl("doctor").stdout
    project()
    assert problems(cubectl) == []
    shown = cubectl("doctor").stdout
    assert all(words in shown for words in ("0.10.0 (Cargo.lock)", "cubecl/wgpu-spirv", "No prob"))
    assert sorted(path.name for path in Path().iterdir()) == ["Cargo.lock", "Cargo.toml"]


@pytest.mark.parametrize(
    ("release", "variables", "words"),
    [
        ("0.10.0", "DEBUG_LOG=1 DEBUG_OPTION=debug|profile-full", "set it to 'debug-full'"),
        ("0.5.0", "DEBUG_LOG=stderr", "name of a file"),
        ("0.5.0", "DEBUG_LOG=1 DEBUG_OPTION=debug", "no timings"),
        ("0.10.0", "DEBUG_LOG=", "panics"),
        ("0.10.0", "DEBUG_OPTION=profile", "option alone"),
        ("0.9.0", "DEBUG_LOG=logs/a.log", "panics, because the folder"),
        ("0.10.0", "DEBUG_LOG=Cargo.toml/a.log", "cannot write"),
        ("0.10.0", "SOURCE_CACHE=Cargo.toml", "cannot write"),
        ("0.10.0", "SOURCE_ROOT=nowhere", "is no folder"),
        ("0.10.0", "SOURCE_ROOT=.", "holds no Rust file"),
        ("0.5.0", "AUTOTUNE_LEVEL=full", "panics on 'full'"),
        ("0.10.0", "AUTOTUNE_LEVEL=Full", "ignores 'Full'"),
        ("0.10.0", "AUTOTUNE_CACHE=0", "move to CubeCL 0.11.0-pre.1"),
        ("0.11.0", "DEBUG_SPIRV=.", "use CUBECL_DEBUG_PLIRON"),
        ("0.10.0", "DEBUG_SPIRV=nowhere", "panics when it dumps"),
        ("0.10.0", "VULKAN_VALIDATE=0", "turns validation on"),
        ("0.10.0", "WGPU_DEVICE=Cpu", "did you mean CUBECL_WGPU_DEFAULT_DEVICE?"),
        ("0.10.0", "WGPU_DEFAULT_DEVICE=Other(0)", "ignores 'Other(0)'"),
        ("0.11.3", "WGPU_DEFAULT_DEVICE=Gpu", "fails on 'Gpu'"),
        ("0.11.3", "DEBUG=1", "no Rust lines; CubeCL 0.12"),
        ("0.12.0-pre.3", "", "no profiling log"),
    ],
)
def test_variables(cubectl, monkeypatch, release, variables, words):
    project(release)
    for name, _, value in (item.partition("=") for item in variables.split()):
        monkeypatch.setenv(f"CUBECL_{name}", value)
    (problem,) = problems(cubectl)
    assert words in problem


@pytest.mark.parametrize(
    ("release", "text", "words"),
    [
        ("0.10.0", "compilation.cache = true", "panics, because of the value true"),
        ("0.11.0", 'compilation.cache = "target"', "skips the whole file"),
        ("0.11.0", 'autotune.cache = { file = "a" }', "use environment.path"),
        ("0.10.0", 'autotune.logger = { level = "basic", stdout = true }', "disabled, minimal"),
        ("0.10.0", 'profilng.logger.level = "full"', "did you mean profiling.logger.level?"),
        ("0.10.0", 'profiling.logger.level = "full"', "without a sink"),
        ("0.10.0", 'profiling.logger.file = "a.log"', "without a level"),
        ("0.10.0", 'autotune.logger = { file = "a", append = false }', "old tail"),
        ("0.10.0", 'profiling.logger = "full"', "no table"),
        ("0.11.0", "memory.pools = 1", "skips the whole file: unknown key"),
        ("0.10.0", "[profiling", "panics: not valid TOML"),
        ("0.11.3", "compilation.parallelism = 2", "move to CubeCL 0.12.0-pre.1"),
        ("0.10.0", '[cubecl.autotune]\nlevel = "full"', "so that the table is [autotune]"),
        ("0.5.0", "", "does not read this file"),
    ],
)
def test_cubecl_toml(cubectl, release, text, words):
    project(release)
    Path("cubecl.toml").write_text(text)
    (problem,) = problems(cubectl)
    assert words in problem


def test_what_config_export_writes_is_sound(cubectl):
    project()
    Path("cubectl.yaml").write_text("debug: {log: a.log, option: debug|profile-full}")
    cubectl("config", "export", "-o", "cubecl.toml")
    assert problems(cubectl) == []


def test_features_come_through_the_workspace_and_the_command(cubectl):
    shared = '[workspace.dependencies]\ngpu = { package = "burn", features = ["fusion"] }'
    project(manifest=f'[workspace]\nmembers = ["crates/*"]\n{shared}')
    Path("crates/app").mkdir(parents=True)
    features = '[features]\ndefault = ["nv"]\nnv = ["gpu?/cuda"]\nvk = ["gpu/vulkan"]'
    Path("crates/app/Cargo.toml").write_text(f"dependencies.gpu.workspace = true\n{features}")
    Path("cubectl.yaml").write_text("run: {spirv: true, command: cargo run}")
    assert cubectl("doctor", "--json").json["features"] == ["burn/cuda", "burn/fusion"]
    (problem,) = problems(cubectl)
    assert "burn's `vulkan` feature; the project's own features are off: vk" in problem
    Path("cubectl.yaml").write_text("run: {spirv: true, command: cargo run --features=vk}")
    assert problems(cubectl) == []


def test_a_binary_built_without_the_switch(cubectl):
    project()
    Path("cubectl.yaml").write_text("run: {spirv: true, command: target/release/app}")
    output = Path("target/release/build/cubecl-macros-0123/output")
    output.parent.mkdir(parents=True)
    output.write_text("cargo::rustc-check-cfg=cfg(debug_symbols)\n")
    (problem,) = problems(cubectl)
    assert "CUBECL_DEBUG=1 CUBECL_DEBUG_SPIRV=. cargo build" in problem
    output.write_text("cargo:rustc-cfg=debug_symbols\n")
    assert problems(cubectl) == []


def test_a_release_that_is_not_the_locked_one(cubectl):
    project("0.5.0")
    Path("cubectl.yaml").write_text("cubecl: 0.10")
    (problem,) = problems(cubectl)
    assert "Cargo.lock has 0.5.0" in problem
    assert cubectl("doctor", "--cubecl", "0.10").status == 0


def test_the_last_recording(cubectl):
    project()
    cubectl("run", "--timer", "log", "--", "true")
    assert "it is empty" in problems(cubectl)[0]
    shutil.copy(RECORDINGS / "0.5" / "medium.log", "runs/latest/run-1.log")
    shutil.copytree(RECORDINGS / "0.5" / "spirv", "runs/latest/spirv")
    assert "no root holds src/kernels.rs" in problems(cubectl)[0]
    shutil.copytree(RECORDINGS.parent / "cubecl_app" / "src", "src")
    assert problems(cubectl) == []


def test_a_split_last_level_cache(cubectl, monkeypatch):
    monkeypatch.setattr(machine, "allowed_domains", lambda _: {0: {0, 1}, 1: {2, 3}})
    assert "span 2 last-level caches" in cubectl("doctor").stdout
    assert "last-level" not in cubectl("doctor", "--cubecl", "0.12.0-pre.1").stdout


def test_what_0_11_takes_is_sound(cubectl, monkeypatch):
    project("0.11.3", SPIRV.replace("wgpu-spirv", "cuda"))
    with Path("Cargo.lock").open("a") as lock:
        lock.write('[[package]]\nname = "cubecl-runtime"\nversion = "0.11.4"\n')
    for name in ("CUBECL_CUDA_DUMP_PTX", "CUBECL_ROCM_DEVICE_LIB_PATH"):
        monkeypatch.setenv(name, ".")
    monkeypatch.setenv("CUBECL_WGPU_DEFAULT_DEVICE", "Other(1)")
    [note] = cubectl("doctor", "--json").json["findings"]
    assert (note["severity"], note["message"]) == (
        "note",
        "CubeCL 0.11.4 gives kernels no Rust lines",
    )


@pytest.mark.parametrize(
    ("command", "profiles", "has_lines"),
    [
        ("cargo run", "", True),
        ("cargo run -- --release", "", True),
        ("cargo run", "dev.debug = 0", False),
        ("cargo run --release", "", False),
        ("cargo run -r", 'release.debug = "line-tables-only"', True),
        ("cargo bench", "release.debug = true", True),
        ("cargo run --profile=fast", 'fast = { inherits = "release", debug = 1 }', True),
        ("cargo run", 'dev.package."*".debug = false', False),
    ],
)
def test_from_0_12_cargo_s_profile_gives_lines(cubectl, command, profiles, has_lines):
    project("0.12.0-pre.1", f"{SPIRV}\n[profile]\n{profiles}")
    Path("cubectl.yaml").write_text(f"run:\n  command: {command}")
    assert ("no source lines" not in cubectl("doctor").stdout) == has_lines


LOGGER = 'logger = { level = "medium", file = "kernels.log" }'


@pytest.mark.parametrize(
    ("file", "table", "fix"),
    [
        ("burn.toml", "[profiling]", "[cubecl.profiling]"),
        ("Burn.toml", "[cubecl]\n[fusion]\n[compilation]", "[cubecl.compilation]"),
        ("burn.toml", "[burn.cubecl.autotune]", "[cubecl.autotune]"),
        ("burn.toml", "[CubeCL.profiling]", "[cubecl.profiling]"),
        (".cubecl.toml", "[profiling]", "move it to cubecl.toml"),
        ("Cargo.toml", f"{SPIRV}\n[package.metadata.cubecl.profiling]", "as [profiling]"),
    ],
)
def test_a_table_where_cubecl_does_not_look(cubectl, file, table, fix):
    project()
    Path(file).write_text(f"{table}\n{LOGGER}")
    (problem,) = problems(cubectl)
    assert problem.startswith(file)
    assert fix in problem


@pytest.mark.parametrize("text", ["[profiling", "compilation.cache = 3", "memory.pools = 1"])
def test_from_0_11_a_malformed_config_gives_way_to_the_one_above(cubectl, monkeypatch, text):
    Path("cubecl.toml").write_text('profiling.logger = { level = "medium", stderr = true }')
    Path("inner").mkdir()
    monkeypatch.chdir("inner")
    Path("cubecl.toml").write_text(text)
    found = cubectl("doctor", "--cubecl", "0.11.3", "--json").json
    assert found["cubecl_toml"] == str(Path("../cubecl.toml").resolve())
    assert any("skips the whole file" in one["message"] for one in found["findings"])
    shown = "sh", "-c", 'echo "[$CUBECL_DEBUG_LOG]"'
    for release, expected in {"0.11.3": "[0]", "0.10": "[]"}.items():
        result = cubectl("run", "--cubecl", release, "--no-profile", "--", *shown)
        assert result.stdout.startswith(expected)


def test_a_config_that_another_hides(cubectl):
    project()
    Path("burn.toml").write_text(f"[fusion]\n{LOGGER}\n[cubecl.profiling]\n{LOGGER}")
    assert problems(cubectl) == []
    Path("cubecl.toml").touch()
    (problem,) = problems(cubectl)
    assert "reads cubecl.toml alone" in problem


@pytest.mark.parametrize(
    ("feature", "run", "words"),
    [
        ("metal", "timer: gpu", "no probe serves metal"),
        ("cuda", "timer: gpu", "CUDA timer: no driver"),
        ("cuda", "sample: true", "Sampling: no driver"),
        ("vulkan", "count: true", "Vulkan timer: no driver"),
    ],
)
def test_settings_that_need_a_gpu(cubectl, feature, run, words):
    project(manifest=SPIRV.replace("wgpu-spirv", feature))
    Path("cubectl.yaml").write_text(f"run: {{{run}}}")
    (problem,) = problems(cubectl)
    assert words in problem


def test_the_vulkan_probe_is_tried(cubectl, monkeypatch):
    project()
    Path("cubectl.yaml").write_text("run: {timer: gpu}")
    for name, value in real_app.lavapipe_variables().items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("CC", "no-such-cc")
    (problem,) = problems(cubectl)
    assert "Vulkan timer: no C compiler" in problem
    monkeypatch.delenv("CC")
    result = cubectl("doctor", "--json")
    assert (result.status, result.json["probes"]["vulkan"]["state"]) == (0, "works")
    assert "llvmpipe" in result.json["probes"]["vulkan"]["detail"]


@pytest.mark.parametrize(
    ("failing", "error", "states", "words"),
    [
        ("", "", ["works", "works"], ""),
        ("cuInit", "100", ["absent", "absent"], "cuInit failed"),
        ("cuptiSubscribe", "39", ["fails", "fails"], "another profiler is attached"),
        ("cuptiPCSamplingEnable", "35", ["works", "fails"], "restricted to administrators"),
    ],
)
def test_the_cuda_probe_is_tried(failing, error, states, words):
    project(manifest=SPIRV.replace("wgpu-spirv", "cuda"))
    Path("cubectl.yaml").write_text("run: {timer: gpu, sample: true}")
    result = mock_cuda.machine().cubectl("doctor", "--json", MOCK_FAIL=failing, MOCK_ERROR=error)
    diagnosis = json.loads(result.stdout)
    assert [diagnosis["probes"][probe]["state"] for probe in ("cuda", "sampling")] == states
    assert result.returncode == bool(failing)
    assert words in "".join(finding["message"] for finding in diagnosis["findings"])
