import io
from pathlib import Path

import pytest

from cubectl.profile import ProfileLogger
from cubectl.profile.readers.text_log.durations import rust_duration
from tests.profile.logs import totals


@pytest.mark.parametrize(
    ("option", "level", "logs_debug"),
    [
        ("debug", None, True),
        ("nonsense", None, True),
        ("profile", "basic", False),
        ("profile-full|profile-medium", "medium", False),
        ("debug|profile-full", "full", True),
    ],
)
def test_options(option, level, logs_debug):
    logger = ProfileLogger(stream := io.StringIO(), option)
    assert (logger.is_activated(), logger.profile_level(), logger.debug(42)) == (True, level, 42)
    logger.register_profiled("A", 1500)
    traced = "| 1.5µs      | A\n" if level in ("medium", "full") else ""
    assert stream.getvalue() == "42\n" * logs_debug + traced


def test_without_a_stream_it_is_off():
    logger = ProfileLogger(None, "profile")
    assert (logger.is_activated(), logger.profile_level(), logger.debug("a")) == (False, None, "a")


def test_a_summary_groups_by_first_line_and_resets():
    logger = ProfileLogger(stream := io.StringIO(), "profile")
    for name in ("Gelu\none", "Gelu\ntwo"):
        logger.register_profiled(name, 400)
    logger.profile_summary()
    logger.profile_summary()
    assert "| Gelu | 800ns    | 2            | 0 %   |" in stream.getvalue()
    assert "| Total | 0ns      | 0            | 100 % |" in stream.getvalue()


def test_durations_are_spelled_as_rust_does(oracle):
    values = [0, 1, 999, 1000, 1001, 51_040, 999_999, 10**6, 1_642_400, 10**9 + 1, 3600 * 10**9]
    line = 'println!("{:?}", std::time::Duration::from_nanos(n))'
    Path("main.rs").write_text(f"fn main() {{ for n in {values} {{ {line}; }} }}")
    oracle("rustc", "main.rs")
    assert oracle(Path("main").absolute()).split() == list(map(rust_duration, values))


def test_the_command_appends_to_the_sink(cubectl, monkeypatch):
    assert "nothing is logged" in cubectl("profile", "record", stdin="1ms\tA\n").stderr
    monkeypatch.setenv("CUBECL_DEBUG_LOG", "a.log")
    for option in ("profile", "profile-medium"):
        monkeypatch.setenv("CUBECL_DEBUG_OPTION", option)
        assert cubectl("profile", "record", stdin="\ufeff1.5µs\tA | f32\r\n\r\n7\tB").status == 0
    assert totals(Path("a.log").read_bytes()) == {"A | f32": (2, 3000), "B": (2, 14)}


def test_a_bad_line_writes_nothing(cubectl, monkeypatch):
    monkeypatch.setenv("CUBECL_DEBUG_LOG", "a.log")
    result = cubectl("profile", "record", stdin="1ms\tA\nfast\tB\n")
    assert (result.status, "<stdin>:2" in result.stderr, Path("a.log").exists()) == (2, True, False)
