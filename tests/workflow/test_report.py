import html
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from cubectl.profile.readers.text_log.compilations import compiled_kernels, read_compilations
from cubectl.spirv import read_module
from cubectl.workflow.inputs import reading
from cubectl.workflow.report.joining import Dump, join
from tests.profile.logs import trace
from tests.support import CUBECTL, RECORDINGS, ROOT

LEARNER = RECORDINGS / "origins" / "vulkan-learner"


def page_of(cubectl, *arguments, **options):
    return cubectl("report", *arguments, "-o", "-", **options).stdout


@pytest.mark.parametrize("release", ["0.5", "0.10", "0.12"])
def test_each_release_joins(cubectl, release):
    shutil.copytree(ROOT / "tests" / "cubecl_app" / "src", "src")
    for log in ("everything.log", "medium.log", "full.log"):
        folder = RECORDINGS / release
        page = page_of(cubectl, folder / log, "--spirv", folder / "spirv")
        assert ("No Rust lines" in page, "F::tanh(inner)" in page) == (False, True)


def test_variants_get_their_own_modules():
    with (RECORDINGS / "0.5" / "everything.log").open("rb") as stream:
        compiled = compiled_kernels(read_compilations(stream))
    dumps = [Dump.of(path, read_module(path)) for path in (RECORDINGS / "0.5/spirv").iterdir()]
    # The same name and bound, as for kernels that differ in one operator.
    twins = [
        Dump(Path("twin"), d.entry_point, d.bound, dumps[0].opcodes - d.opcodes, 0) for d in dumps
    ]
    joined = join(["Double"], compiled, [*twins, *dumps])["Double"]
    found = {variant.name.split()[2]: dump.entry_point for variant, dump in joined.variants}
    assert found == {"f32": "double_f32", "u32": "double_u32"}
    assert set(joined.dumps) < set(dumps)


@pytest.mark.parametrize(
    ("log", "dumps", "words"),
    [
        ("0.10/everything.log", None, "rebuilds the program"),
        ("cuda-0.10/everything.log", None, "run --sample"),
        ("0.5/everything.log", "0.5/spirv", "not embedded and was not found"),
        ("0.10/medium.log", "0.10/spirv", "matched by name alone"),
        ("0.12/medium.log", "0.12/spirv/gelu_f_f32_72756189", "no SPIR-V dump matches"),
        ("0.5/basic.log", None, "No plot"),
    ],
)
def test_it_says_where_it_could_not(cubectl, log, dumps, words):
    flags = ["--spirv", RECORDINGS / dumps] if dumps else []
    assert words in page_of(cubectl, RECORDINGS / log, *flags)


def test_a_pipe_gives_the_same_page_and_a_log_is_never_overwritten(cubectl):
    shutil.copy(RECORDINGS / "0.10" / "everything.log", "a.log")
    piped = page_of(cubectl, "-", stdin=Path("a.log").read_bytes())
    assert piped.replace("&lt;stdin&gt;", "a.log") == page_of(cubectl, "a.log")
    assert cubectl("report", "a.log", "-o", "a.log").status == 2


def test_the_size_is_bounded_whatever_the_log_holds(cubectl):
    source = ('<"&">' * 30 + "\n") * 400
    with Path("a.log").open("w") as log:
        for name in (f"K{number}" for number in range(160)):
            log.write(f"[START_KERNEL_COMPILATION]\nname: {name}\nsource:\n```cpp\n{source}```\n")
            log.write("[END_KERNEL_COMPILATION]\n" + trace(*((name, n**2) for n in range(1000))))
    page = page_of(cubectl, "a.log")
    assert len(page.encode()) < 3_000_000
    assert all(
        words in page for words in ("lines left out", "the hottest 150", "range of neighbours")
    )


def test_each_input_is_read_once(cubectl, monkeypatch):
    log, base = (RECORDINGS / "0.10" / name for name in ("everything.log", "medium.log"))
    Path("cubectl.yaml").write_text("profile: {budgets: [{kernel: '*', max_launches: 99}]}")
    read, opened = reading.open_input, []
    monkeypatch.setattr(reading, "open_input", lambda path: opened.append(path) or read(path))
    assert "Generated source" in page_of(cubectl, log, "--base", base)
    assert sorted(opened) == [log, base]


def test_a_base_that_was_asked_for_must_compare(cubectl):
    log = RECORDINGS / "0.10" / "medium.log"
    assert cubectl("report", log, "--base", "gone.json").status == 2
    Path("cubectl.yaml").write_text("profile: {baseline: gone.json}")
    assert 'class="badge error"' in page_of(cubectl, log)


def test_the_same_input_gives_the_same_bytes():
    command = [*CUBECTL, "report", LEARNER, "-o", "-"]
    pages = {
        subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"
    }
    assert len(pages) == 1


def test_a_source_file_is_shown_only_if_it_is_the_project_s_and_unchanged(cubectl, tmp_path):
    place = cubectl("profile", "layers", LEARNER, "--by", "line", "--json").json["rows"][0]["place"]
    first_file = page_of(cubectl, LEARNER).split('class="panel file"')[1]
    recorded = re.findall(r"<i>(\d+)</i><code>([^<]*)", first_file)
    lines = ["// beside"] * 400
    for number, text in recorded:
        lines[int(number) - 1] = html.unescape(text)
    source, outside = Path(place["file"]), tmp_path.parent / f"{tmp_path.name}.rs"
    source.parent.mkdir()
    source.write_text("\n".join(lines))
    assert "// beside" in page_of(cubectl, LEARNER)
    source.write_text("\n".join(["", *lines]))
    page = page_of(cubectl, LEARNER)
    assert ("// beside" in page, "has changed since" in page) == (False, True)
    outside.write_text("\n".join(lines))
    source.unlink()
    source.symlink_to(outside)
    assert "// beside" not in page_of(cubectl, LEARNER)


def test_a_step_that_is_not_there_is_refused(cubectl):
    result = cubectl("report", LEARNER, "--step", "999")
    assert (result.status, "--step" in result.stderr) == (2, True)
