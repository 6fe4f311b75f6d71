import errno
import inspect
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cubectl.errors import InputError
from cubectl.source.inventory import check_trees
from cubectl.source.layout import tree_name
from cubectl.source.model import md5_hex
from cubectl.source.storing import store
from tests.support import CUBECTL


def files_in(folder):
    found = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in found}


def test_files_land_untouched_in_one_tree_whatever_their_order(cubectl, write, tmp_path):
    texts = {"src/k.rs": b"\xef\xbb\xbffn k() {}\r\n", "lib/f.rs": b"\xff\0"}
    for path, text in texts.items():
        write(path, text)
    tree = tmp_path / "c" / tree_name({path: md5_hex(text) for path, text in texts.items()})

    assert cubectl("source", "cache", *texts, "--cache", "c").stdout == f"{tree}\n"
    written = (tree / "src/k.rs").stat()
    again = cubectl("source", "cache", *reversed(texts), "src/k.rs", "--cache", "c", "--json").json

    assert again["root"] == str(tree)
    assert [file["action"] for file in again["files"]] == ["kept", "kept"]
    assert (tree / "src/k.rs").stat().st_ino == written.st_ino
    assert files_in(tree) == texts


def test_without_a_cache_the_users_is_used(cubectl, write):
    write("k.rs", "")
    tree = Path(cubectl("source", "cache", "k.rs").stdout.strip())
    assert tree.parent == Path(os.environ["XDG_CACHE_HOME"], "cubectl", "sources")


@pytest.mark.parametrize("path", ["../k.rs", "/k.rs", "./k.rs", "", "src/../k.rs"])
def test_a_path_that_would_leave_the_tree_is_skipped(cubectl, write, path):
    write("k.rs", "text")
    alone = cubectl("source", "cache", path, "--cache", "c")
    assert alone.status == 2
    assert not Path("c").exists()

    result = cubectl("source", "cache", path, "k.rs", "--cache", "c", "--json")
    assert f"warning: skipped {path!r}" in result.stderr
    assert result.json["skipped"] == [path]
    assert files_in("c") == {f"{tree_name({'k.rs': md5_hex(b'text')})}/k.rs": b"text"}


def test_a_missing_file_stores_nothing(cubectl, write):
    write("k.rs", "")
    result = cubectl("source", "cache", "k.rs", "none.rs", "--cache", "c")
    assert result.status == 2
    assert "none.rs: no such file" in result.stderr
    assert not Path("c").exists()


def test_a_path_is_hashed_as_it_is_spelled(cubectl, write):
    write("src/k.rs", "")
    result = cubectl("source", "cache", "src//k.rs")
    assert Path(result.stdout.strip()).name == tree_name({"src//k.rs": md5_hex(b"")})
    assert "hashed as it is spelled" in result.stderr


def test_a_cache_that_is_a_file(cubectl, write):
    write("k.rs", "")
    result = cubectl("source", "cache", "k.rs", "--cache", "k.rs")
    assert (result.status, "is not a folder" in result.stderr) == (2, True)


def test_a_name_cannot_be_both_file_and_folder(tmp_path):
    with pytest.raises(InputError, match="needs this name"):
        store(tmp_path / "c", {"a": b"", "a/b": b""})


def test_an_altered_file_is_reported_and_replaced_only_by_force(cubectl, write):
    write("k.rs", "right")
    cached = Path(cubectl("source", "cache", "k.rs").stdout.strip(), "k.rs")
    cached.write_text("edited")
    assert "k.rs was altered" in cubectl("source", "cache", "k.rs").stderr
    assert cached.read_text() == "edited"
    assert cubectl("source", "cache", "k.rs", "--force").stderr == ""
    assert cached.read_text() == "right"


@pytest.mark.parametrize(("link", "status"), [("", 3), ("src", 3), ("src/k.rs", 0)])
def test_nothing_is_written_through_a_link(cubectl, write, tmp_path, link, status):
    write("src/k.rs", "text")
    victim = write("outside/victim", "mine")
    place = tmp_path / "c" / tree_name({"src/k.rs": md5_hex(b"text")}) / link
    place.parent.mkdir(parents=True)
    place.symlink_to(victim if link.endswith(".rs") else victim.parent)
    assert cubectl("source", "cache", "src/k.rs", "--cache", "c", "--force").status == status
    assert files_in("outside") == {"victim": b"mine"}


def test_the_cache_itself_may_be_a_link(cubectl, write):
    write("k.rs", "text")
    Path("big-disk").mkdir()
    Path("c").symlink_to("big-disk")
    cubectl("source", "cache", "k.rs", "--cache", "c")
    assert list(files_in("big-disk").values()) == [b"text"]


def test_a_write_that_runs_out_of_room_leaves_no_file(write):
    write("k.rs", b"x" * 100_000)
    done = subprocess.run(
        [*CUBECTL, "source", "cache", "k.rs", "--cache", "c"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (3, "")
    assert "k.rs: cannot write to the source cache: File too large" in done.stderr
    assert files_in("c") == {}


@pytest.mark.parametrize(("call", "code"), [("fsync", errno.ENOSPC), ("mkdir", errno.EROFS)])
def test_a_full_or_read_only_disk_is_status_3(cubectl, write, monkeypatch, call, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    write("k.rs", "text")
    monkeypatch.setattr(os, call, refuse)
    result = cubectl("source", "cache", "k.rs", "--cache", "c")
    assert (result.status, result.stdout) == (3, "")
    assert f"cannot write to the source cache: {os.strerror(code)}" in result.stderr
    assert files_in("c") == {}


def texts_of(tree):
    return {f"src/{size:02}.rs": bytes([tree, size]) * 5000 * size for size in range(1, 11)}


# Past its file size limit, a process that does not ignore SIGXFSZ is killed inside write().
WRITERS = """
import os, resource, signal, sys
from pathlib import Path
from cubectl.source.storing import store

gate, release = os.pipe()
children = []
for number in range(32):
    if child := os.fork():
        children.append(child)
        continue
    os.close(release)
    tree = number % 8 if number < 28 else number
    if number % 3 == 0 or number >= 28:
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_500 * number + 1,) * 2)
    texts = texts_of(tree)
    os.read(gate, 1)
    store(Path("c"), texts)
    os._exit(0)
os.close(release)
print(*(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in children))
"""


def test_32_writers_some_killed_mid_write_leave_only_whole_files(cubectl, tmp_path):
    output = subprocess.check_output([sys.executable, "-c", inspect.getsource(texts_of) + WRITERS])
    statuses = list(map(int, output.split()))
    assert set(statuses) == {0, -signal.SIGXFSZ}
    assert statuses[28:] == [-signal.SIGXFSZ] * 4

    trees = [texts_of(number) for number in (*range(8), *range(28, 32))]
    expected = {
        f"{tree_name({path: md5_hex(text) for path, text in texts.items()})}/{path}": text
        for texts in trees
        for path, text in texts.items()
    }
    finished = {path: text for path, text in files_in("c").items() if not path.endswith(".tmp")}
    assert finished.items() < expected.items()
    assert "its writer has not finished" in cubectl("source", "verify", "--cache", "c").stdout

    for texts in trees:
        store(tmp_path / "c", texts)
    assert cubectl("source", "prune", "--cache", "c").status == 0
    assert files_in("c") == expected


NAMES = st.text("ab.-1 é\n", min_size=1, max_size=4).filter(lambda name: name not in (".", ".."))
PATHS = st.builds(
    lambda folders, name, suffix: "/".join([*folders, name + suffix]),
    st.lists(NAMES, max_size=2),
    NAMES,
    st.sampled_from([".rs", ".rs.7.tmp"]),
)


@given(st.dictionaries(PATHS, st.binary(max_size=20), min_size=1, max_size=4))
def test_whatever_is_stored_verifies(tmp_path_factory, texts):
    cache = tmp_path_factory.mktemp("cache")
    assert files_in(store(cache, texts).root) == texts
    [check] = check_trees(cache)
    assert (check.problem, check.temporary_files, check.file_count) == (None, (), len(texts))
