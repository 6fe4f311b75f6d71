import os
import time
from pathlib import Path

import pytest

from cubectl.source.storing import store

DAY = 86_400


@pytest.fixture
def tree(monkeypatch, tmp_path):
    """Add a tree of a given size and age to the configured cache."""
    monkeypatch.setenv("CUBECL_SOURCE_CACHE", str(tmp_path / "c"))

    def add(size=10, days=0):
        root = store(tmp_path / "c", {"src/k.rs": b"k" * size, "f.rs": b""}).root
        for file in root.rglob("*.rs"):
            os.utime(file, (time.time() - days * DAY,) * 2)
        return root

    return add


def test_list_shows_newest_first(cubectl, tree):
    old, new = tree(2048, days=40), tree(10, days=2)
    assert [line.split() for line in cubectl("source", "list").stdout.splitlines()[1:]] == [
        [new.name, "2", "10", "B", "2d", "f.rs,", "src/k.rs"],
        [old.name, "2", "2.0", "KiB", "40d", "f.rs,", "src/k.rs"],
    ]
    assert cubectl("source", "list", "--json").json["size_bytes"] == 2058


@pytest.mark.parametrize("command", [["list"], ["verify"], ["prune", "--max-size", "0"]])
def test_a_cache_that_does_not_exist_is_empty(cubectl, command):
    assert cubectl("source", *command, "--cache", "none").status == 0
    assert not Path("none").exists()


@pytest.mark.parametrize(
    "damage",
    [
        lambda root: (root / "src/k.rs").write_text("edited"),
        lambda root: (root / "src/k.rs").unlink(),
        lambda root: (root / "src/k.rs").rename(root / "k.rs"),
        lambda root: (root / "new.rs").touch(),
        lambda root: os.mkfifo(root / "pipe"),
        lambda root: (root / "loop").symlink_to(root),
    ],
)
def test_verify_names_the_damaged_tree_and_prune_removes_it_only_if_asked(cubectl, tree, damage):
    whole, damaged = tree(1), tree(2)
    assert cubectl("source", "verify").stdout == "intact: 2 trees, 4 files\n"
    damage(damaged)
    result = cubectl("source", "verify")
    assert result.status == 1
    assert damaged.name in result.stdout
    assert whole.name not in result.stdout
    pruned = cubectl("source", "prune", "--max-size", "0", "--json").json
    assert pruned["unrecognized"] == [damaged.name]
    assert os.listdir("c") == [damaged.name]
    tree(1)
    Path("c/mine").mkdir()
    assert cubectl("source", "prune", "--damaged", "--dry-run", "--json").json["removed"]
    assert damaged.exists()
    assert cubectl("source", "prune", "--damaged").status == 0
    assert sorted(os.listdir("c")) == [whole.name, "mine"]


def test_a_stray_temporary_file_fails_verify_until_pruned(cubectl, tree):
    (tree() / "src/k.rs.4242.tmp").write_text("fn")
    result = cubectl("source", "verify", "--json")
    assert (result.status, result.json["intact"]) == (1, False)
    [check] = result.json["trees"]
    assert (check["problem"], check["temporary_files"]) == (None, ["src/k.rs.4242.tmp"])
    assert "0 trees (0 B) and 1 temporary file" in cubectl("source", "prune").stdout
    assert cubectl("source", "verify").stdout == "intact: 1 tree, 2 files\n"


def test_verify_opens_each_file_once(cubectl, tree, monkeypatch):
    files = [str(file) for root in (tree(1), tree(2)) for file in root.rglob("*.rs")]
    opened, real_open = [], os.open
    monkeypatch.setattr(
        os, "open", lambda path, *rest: opened.append(path) or real_open(path, *rest)
    )
    cubectl("source", "verify")
    assert sorted(opened) == sorted(files)


@pytest.mark.parametrize(
    ("limits", "left"),
    [
        (["--older-than", "30d"], 2),
        (["--older-than", "60d"], 3),
        (["--max-size", "300"], 2),
        (["--max-size", "299"], 1),
        (["--older-than", "30d", "--max-size", "100"], 1),
        (["--older-than", "0s"], 0),
    ],
)
def test_prune_removes_the_oldest(cubectl, tree, limits, left):
    newest_first = [tree(100, days=1).name, tree(200, days=10).name, tree(50, days=40).name]
    plan = cubectl("source", "prune", *limits, "--dry-run", "--json").json
    assert {removed["name"] for removed in plan["removed"]} == set(newest_first[left:])
    assert len(os.listdir("c")) == 3
    assert cubectl("source", "prune", *limits).status == 0
    assert set(os.listdir("c")) == set(newest_first[:left])


def test_prune_in_a_home_folder_touches_only_trees(cubectl, tree, write, tmp_path):
    linked = store(tmp_path / "elsewhere", {"k.rs": b"linked"}).root
    write("c/thesis/chapter.tex", "years of work")
    write("c/notes.txt.1.tmp", "draft")
    write(f"c/{'0' * 32}/photo.jpg", "named by another program")
    write(f"c/{'1' * 32}/download.5.tmp", "also")
    write(f"c/{'2' * 32}", "a file")
    Path("c", "d41d8cd98f00b204e9800998ecf8427e").mkdir()  # The MD5 of nothing.
    Path("c", linked.name).symlink_to(linked)
    before = sorted(tmp_path.rglob("*"))
    tree()
    assert cubectl("source", "prune", "--older-than", "0s", "--max-size", "0").status == 0
    assert sorted(tmp_path.rglob("*")) == before


def test_an_interrupted_prune_is_finished_by_the_next(cubectl, tree, monkeypatch):
    def interrupted(_):
        raise KeyboardInterrupt

    tree()
    with monkeypatch.context() as patch:
        patch.setattr("shutil.rmtree", interrupted)
        cubectl("source", "prune", "--max-size", "0")
    assert cubectl("source", "verify").status == 0
    assert len(os.listdir("c")) == 1
    cubectl("source", "prune")
    assert os.listdir("c") == []


def test_an_age_needs_its_unit(cubectl, tree):
    root = tree(days=1)
    result = cubectl("source", "prune", "--older-than", "30")
    assert result.status == 2
    assert "with its unit" in result.stderr
    assert root.exists()
