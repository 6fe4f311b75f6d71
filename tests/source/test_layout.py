import hashlib
import itertools
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cubectl.errors import InputError
from cubectl.source.layout import is_under, path_order, tree_name
from cubectl.source.model import SourceFile, md5_hex
from cubectl.source.search import resolve

MD5 = "0123456789abcdef0123456789abcdef"


def test_path_rules_and_order_are_rusts(oracle, write, tmp_path):
    oracle("rustc", "--edition=2021", Path(__file__).with_name("rules.rs"), "-o", "rules")
    write("a/k", "")
    write("k", "")
    parts = ["", ".", "..", "...", "a", "k", ".k", "a\\k", "é", "\uff5e", "\U0001f980", "a-b", "B"]
    paths = {"/".join(some) for n in (1, 2, 3) for some in itertools.product(parts, repeat=n)}

    answers = oracle(str(tmp_path / "rules"), input="\n".join(paths) + "\n").splitlines()

    def ours(path):
        found = resolve([SourceFile(path)], [tmp_path]).root is not None
        return f"{path}\t{str(is_under(path)).lower()}\t{str(found).lower()}"

    assert answers == [ours(path) for path in sorted(paths, key=path_order)]


def test_tree_name_is_the_md5_of_one_line_per_file(oracle):
    key = f"a-b/k.rs\0{MD5}\na/k.rs\0{MD5[::-1]}\na/k.rs.in\0{MD5}\n"
    md5s = {"a/k.rs.in": MD5, "a/k.rs": MD5[::-1], "a-b/k.rs": MD5}
    assert tree_name(md5s) == oracle("md5sum", input=key).split()[0]


def test_md5_works_where_only_non_security_use_is_allowed(cubectl, write, monkeypatch):
    real = hashlib.md5

    def fips_md5(data=b"", *, usedforsecurity=True):
        if usedforsecurity:
            raise ValueError("[digital envelope routines] unsupported")
        return real(data, usedforsecurity=False)

    monkeypatch.setattr(hashlib, "md5", fips_md5)
    write("k.rs", "abc")
    assert md5_hex(b"abc") == "900150983cd24fb0d6963f7d28e17f72"  # RFC 1321
    for command in (["resolve", f"k.rs={md5_hex(b'abc')}"], ["cache", "k.rs"], ["verify"]):
        assert cubectl("source", *command).status == 0


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("./src/k.rs", SourceFile("./src/k.rs")),
        (f"k.rs={MD5.upper()}", SourceFile("k.rs", MD5)),
        ("arch=sm_90/k.rs", SourceFile("arch=sm_90/k.rs")),
        (f"a=b.rs={MD5}", SourceFile("a=b.rs", MD5)),
    ],
)
def test_arguments(argument, expected):
    assert SourceFile.parse(argument) == expected


@pytest.mark.parametrize("md5", ["", MD5[:-1], MD5 + "0", "not-hex"])
def test_a_mistyped_md5_is_not_taken_for_a_path(md5):
    with pytest.raises(InputError, match="32 hexadecimal digits"):
        SourceFile.parse(f"k.rs={md5}")


@given(st.text(), st.binary())
def test_any_path_survives_having_an_md5(path, text):
    assert SourceFile.parse(f"{path}={md5_hex(text)}") == SourceFile(path, md5_hex(text))
