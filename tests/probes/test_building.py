import ctypes
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cubectl.errors import InputError
from cubectl.probes.building import build

EXPORTED = '__attribute__((visibility("default"))) int answer(void) { return ANSWER; }'


def built(text, environment=os.environ, **options):
    source = Path("probe.c").absolute()
    if not source.exists() or source.read_text() != text:
        source.write_text(text)
    return build("probe", [source], environment, **options)


@pytest.fixture(autouse=True)
def _empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_parallel_builds_agree_and_a_change_builds_anew():
    text = f"#define ANSWER 1\n{EXPORTED}"
    Path("probe.c").write_text(text)
    with ThreadPoolExecutor() as pool:
        [first] = set(pool.map(built, [text] * 4))
    stamp = first.stat().st_mtime_ns
    assert built(text).stat().st_mtime_ns == stamp
    second, third = (built(EXPORTED, flags=[f"-DANSWER={number}"]) for number in (2, 3))
    assert [ctypes.CDLL(library).answer() for library in (first, second, third)] == [1, 2, 3]
    assert len(list(first.parent.parent.iterdir())) == 3


@pytest.mark.parametrize(
    ("compiler", "problem"),
    [("no-such-cc", "no C compiler"), ("cc -O1", "ANSWER"), ("cc 'open", "not a command")],
)
def test_a_failure_has_its_cause_and_fix(compiler, problem):
    with pytest.raises(InputError, match=problem) as caught:
        built(EXPORTED, os.environ | {"CC": compiler})
    assert "CC" in caught.value.fix
