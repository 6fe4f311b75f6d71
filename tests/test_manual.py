"""Runs the manual as it stands. `make docs` renews the output that it shows.

The tutorial's own program needs a Burn build, so tests/test_real_burn.py runs that page.
"""

import os
import re
import shlex
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
import typer

from cubectl import spirv
from cubectl.cli.main import COMMANDS
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_CONSOLE = re.compile(r"(?ms)^```console\n\$ cubectl ([^\n]*)\n(.*?)^```")
_AND_SO_ON = "...\n"
_OF_ALL_COMMANDS = {"--config", "--no-config", "--cubecl", "--help", "--install-completion"}


def blocks(page):
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page.read_text())


def pages_with(*languages, but=()):
    found = [p for p in PAGES if p.name not in but and dict(blocks(p)).keys() & set(languages)]
    return pytest.mark.parametrize("page", found, ids=lambda page: page.name)


@pytest.fixture
def checkout():
    for name in ("configs", "tests"):
        Path(name).symlink_to(ROOT / name)


@pytest.mark.usefixtures("checkout")
@pages_with("console")
def test_the_output_that_is_shown(cubectl, monkeypatch, page):
    """A block that ends in `...` keeps its length."""
    monkeypatch.setenv("NO_COLOR", "1")

    def renewed(block):
        result = cubectl(*shlex.split(block[1]), terminal=(100, 24))
        assert result.status == 0, result.stderr
        lines = result.stdout.splitlines(keepends=True)
        if block[2].endswith(_AND_SO_ON):
            lines[block[2].count("\n") - 1 :] = [_AND_SO_ON]
        return f"```console\n$ cubectl {block[1]}\n{''.join(lines)}```"

    text = _CONSOLE.sub(renewed, page.read_text())
    if os.environ.get("RENEW_DOCS"):
        page.write_text(text)
    assert page.read_text() == text


@pytest.mark.usefixtures("checkout")
@pages_with("sh", "yaml", "python", but=["tutorial.md"])
def test_the_commands(shell, page):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run([*git, "init", "-q", "-b", "main"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "Start"], check=True)
    for language, text in blocks(page):
        if language == "yaml" and text.startswith("version"):
            Path("cubectl.yaml").write_text(text)
        elif language == "yaml":
            Path("map.yaml").write_text(text)
            assert spirv.read_map(Path("map.yaml"))
        elif language == "python":
            exec(text, {})
        elif language == "sh" and not text.startswith("pip install"):
            shell(text)


@pytest.mark.usefixtures("checkout")
def test_the_demo_prints_what_the_readme_shows(shell):
    shown = shell(
        f"make -f '{ROOT}/Makefile' -o .venv/installed demo BIN={Path(sys.executable).parent}"
    )
    for _, output in _CONSOLE.findall(PAGES[0].read_text()):
        assert " ".join(output.removesuffix(_AND_SO_ON).split()) in " ".join(shown.split())
    assert Path("build/demo.html").is_file()


def _flags_by_command():
    for group in COMMANDS:
        command = typer.main.get_command(import_module(f"cubectl.cli.{group}").app)
        for name, leaf in getattr(command, "commands", {"": command}).items():
            flags = {flag for param in leaf.params for flag in (*param.opts, *param.secondary_opts)}
            yield f"{group} {name}".strip(), flags | _OF_ALL_COMMANDS


def test_commands_and_flags_in_the_text_exist():
    flags = dict(_flags_by_command())
    every_flag = set().union(*flags.values())
    for page in PAGES:
        prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text())
        for span in re.findall(r"`([^`]+)`", prose):
            words = span.removeprefix("cubectl ").partition(" -- ")[0].split()
            named = {word for word in words if re.fullmatch(r"--[a-z-]+", word)}
            if words[0] in flags:
                assert named <= flags[words[0]], f"{page.name}: {span}"
            elif words[0] in COMMANDS and words[1:]:
                assert named <= flags[" ".join(words[:2])], f"{page.name}: {span}"
            elif len(words) < 3 and words[0] in named:
                assert named <= every_flag, f"{page.name}: {span}"


def test_links_lead_somewhere():
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            if anchor:
                titles = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert anchor in anchors, f"{page.name}: {file}#{anchor}"
