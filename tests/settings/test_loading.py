import json
import os
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from cubectl.documents import parse_document
from cubectl.errors import InputError
from cubectl.settings import load


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text if isinstance(text, bytes) else text.encode())
    return Path(path).absolute()


def shown(cubectl, *arguments):
    return cubectl("config", "show", "--json", *arguments).json["settings"]


def test_each_layer_beats_the_one_below(cubectl, monkeypatch):
    assert shown(cubectl)["cubecl"] == {"value": "auto", "origin": "default"}
    user = write(f"{os.environ['XDG_CONFIG_HOME']}/cubectl/cubectl.yaml", "cubecl: 0.5")
    assert shown(cubectl)["cubecl"] == {"value": "0.5", "origin": f"{user}:1"}
    project = write("cubectl.yaml", "# Ours.\ncubecl: 0.10")
    assert shown(cubectl)["cubecl"] == {"value": "0.10", "origin": f"{project}:2"}
    assert shown(cubectl, "--no-config")["cubecl"]["origin"] == "default"
    monkeypatch.setenv("CUBECTL_CUBECL", "0.9")
    assert shown(cubectl)["cubecl"] == {"value": "0.9", "origin": "CUBECTL_CUBECL"}
    assert shown(cubectl, "--cubecl", "0.8")["cubecl"] == {"value": "0.8", "origin": "flag"}


def test_sections_merge_key_by_key(monkeypatch):
    write(f"{os.environ['XDG_CONFIG_HOME']}/cubectl/cubectl.yaml", "run: {repeat: 3, spirv: yes}")
    write("cubectl.yaml", "run:\n  repeat: 5\nllc:\n")
    monkeypatch.setenv("CUBECTL_RUN__COMMAND", '["cargo", "run"]')
    run = load().settings.run
    assert (run.repeat, run.spirv, run.command) == (5, True, ("cargo", "run"))


def test_paths_start_from_the_nearest_file(tmp_path, monkeypatch):
    write("cubectl.yaml", "run: {repeat: 9}")
    write("app/cubectl.yaml", "source: {root: kernels}\ndebug: {log: logs/a.log}")
    monkeypatch.chdir(write("app/src/deep/main.rs", "").parent)
    settings = load().settings
    assert settings.source.root == tmp_path / "app/kernels"
    assert settings.debug.log == str(tmp_path / "app/logs/a.log")
    assert (settings.run.folder, settings.run.repeat) == (tmp_path / "app/runs", 1)


def test_a_named_file(cubectl, monkeypatch):
    write("cubectl.yaml", "run: {repeat: 2}")
    write("ci/gate.yaml", "run: {repeat: 7}")
    assert shown(cubectl, "--config", "ci/gate.yaml")["run.repeat"]["value"] == 7
    monkeypatch.setenv("CUBECTL_CONFIG", "ci/gate.yaml")
    assert shown(cubectl)["run.repeat"]["value"] == 7
    assert cubectl("config", "show", "--config", "missing.yaml").status == 2


@pytest.mark.parametrize(
    ("variable", "key", "value"),
    [
        ("CUBECL_SOURCE_ROOT", "source.root", "/src"),
        ("CUBECL_SOURCE_CACHE", "source.cache", "/cache"),
        ("CUBECL_DEBUG_LOG", "debug.log", "stdout"),
        ("CUBECL_DEBUG_OPTION", "debug.option", "profile-full"),
        ("CUBECTL_LLC__MODE", "llc.mode", "follow"),
    ],
)
def test_variables_and_empty_ones(cubectl, monkeypatch, variable, key, value):
    monkeypatch.setenv(variable, value)
    assert shown(cubectl)[key] == {"value": value, "origin": variable}
    monkeypatch.setenv(variable, "")
    assert shown(cubectl)[key]["origin"] == "default"


def test_a_misspelt_variable_earns_a_warning(cubectl, monkeypatch):
    monkeypatch.setenv("CUBECTL_RUN__REPAET", "3")
    assert "did you mean CUBECTL_RUN__REPEAT?" in cubectl("config", "show").stderr


@pytest.mark.parametrize(
    ("text", "value"),
    [("stdout", "stdout"), ("1", "1"), ("0", "0"), ("true", "true"), ("off", "false")],
)
def test_special_sinks_are_not_paths(text, value):
    write("cubectl.yaml", f"debug:\n  log: {text}")
    assert load().settings.debug.log == value


CLEAN = "cubecl: 0.10\nllc:\n  mode: off\nprofile:\n  budgets:\n    - {kernel: a, max_p95: 2ms}\n"


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f"version:\n{CLEAN}".encode(),
        f"# A title\n\n---\n{CLEAN}\n\n".encode(),
        CLEAN.replace("off", "OFF").replace("max_p95", "Max-P95").replace("2ms", "2 ms").encode(),
    ],
)
def test_files_as_people_save_them(data):
    write("cubectl.yaml", data)
    settings = load().settings
    assert (settings.cubecl, settings.llc.mode) == ("0.10", "off")
    assert settings.profile.budgets[0].max_p95 == 2_000_000


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("run:\n  repaet: 3", ["cubectl.yaml:2", "did you mean repeat?"]),
        ("profile:\n  repeat: 3", ["cubectl.yaml:2", "did you mean run.repeat?"]),
        ("run: {}\n\nrun: {}", ["cubectl.yaml:3", "duplicate key 'run', first on line 1"]),
        ("run:\n  repeat: yes", ["cubectl.yaml:2", "integer"]),
        ("profile:\n  budgets:\n  - {kernel: a, max_total: 2}", ["cubectl.yaml:3", "unit"]),
        ("profile:\n  budgets:\n  - kernel: a", ["cubectl.yaml:3", "needs one of"]),
        ("version: 2\nnews: 1", ["cubectl.yaml:1", "upgrade"]),
        ("- run", ["`key: value`"]),
        ("run:\n\trepeat: 1", ["cubectl.yaml:2", "indent with spaces"]),
        ("version:\u00a01\nrun:\n  repeat: 1", ["cubectl.yaml:1", "no-break space"]),
        ("```yaml\nrun: {}\n```", ["cubectl.yaml:1", "code fence"]),
        pytest.param("[" * 5000, ["deeper than 32"], id="brackets"),
        ("a: &a [*a]", ["refers to itself"]),
        pytest.param(BOMB, ["aliases expand past 1 MiB"], id="aliases"),
        pytest.param("- " * 5000, ["deeper than 32"], id="depth"),
        pytest.param("#" * (1 << 20) + "\n", ["larger than 1 MiB"], id="size"),
        (b"run: \xff", ["UTF-8"]),
    ],
)
def test_a_fault_is_named(cubectl, text, words):
    write("cubectl.yaml", text)
    result = cubectl("config", "validate")
    assert result.status == 2
    assert all(word in result.stderr for word in words), result.stderr


def test_init_is_valid_and_replaces_nothing_unasked(cubectl):
    assert cubectl("config", "init").status == 0
    assert cubectl("config", "validate", "--json").json["warnings"] == []
    write("cubectl.yaml", "# Mine.")
    assert (cubectl("config", "init").status, Path("cubectl.yaml").read_text()) == (2, "# Mine.")
    assert cubectl("config", "init", "--force").status == 0


TEXTS = st.text(st.characters(codec="utf-8"), max_size=8).filter(lambda text: text != "<<")
TREES = st.recursive(TEXTS, lambda item: st.lists(item) | st.dictionaries(TEXTS, item))


@given(TREES, st.booleans())
def test_what_pyyaml_and_json_write_reads_back(tree, flow):
    dumped = yaml.safe_dump([tree], default_flow_style=flow).encode()
    assert parse_document(dumped, "a.yaml", limit=1 << 20).data == [tree]
    assert parse_document(json.dumps(tree).encode(), "a.json", limit=1 << 20).data == tree


PIECES = ["run", "llc", "mode", ":", ": ", "\n", "  ", "- ", "[", "]", "{", "&a ", "*a", "!!", "<<"]


@given(st.lists(st.sampled_from([*PIECES, "repeat", "2026-13-45", "~", "?", "---", "'"])))
def test_any_text_loads_or_is_a_clear_error(pieces):
    path = write("cubectl.yaml", "".join(pieces))
    try:
        outcome = load().files
    except InputError as error:
        outcome = (Path(error.path),)
    assert outcome == (path,)
