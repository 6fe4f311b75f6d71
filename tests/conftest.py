import io
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import hypothesis
import jsonschema
import pytest

from cubectl.cli.main import main
from tests import real_app, real_burn
from tests.support import DEV_CACHE, RECORDINGS, ROOT, SHARED, find_oracle, missing

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")

# It replays a recording, as a log or as a probe would write it.
_CARGO = f"""#!/bin/sh
test "$1" = run || exit 101
if test -z "$CUBECTL_PROBE_FILE"; then
  cat '{RECORDINGS}/0.12/medium.log' >> "$CUBECL_DEBUG_LOG"
  test -z "$CUBECL_DEBUG_SPIRV" || cp '{RECORDINGS}'/0.10/spirv/* "$CUBECL_DEBUG_SPIRV"
else
  echo >> repeats
  gzip -dc "$REPLAY/run-$(($(wc -l < repeats) % 5 + 1)).probe.gz" >> "$CUBECTL_PROBE_FILE"
fi
"""


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        """The parsed output, checked against its file in schemas/."""
        assert self.stdout, self.stderr
        value = json.loads(self.stdout)
        command = value["schema"].removeprefix("cubectl.").removesuffix("/1")
        schema = json.loads((ROOT / "schemas" / f"{command}.output.json").read_text())
        jsonschema.validate(value, schema)
        return value


@pytest.fixture(autouse=True)
def _isolated(tmp_path, tmp_path_factory, monkeypatch):
    """Each test starts in an empty folder, with none of the developer's settings."""
    for name in list(os.environ):
        if name.startswith(("CUBECL_", "CUBECTL_")):
            monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("xdg")
    for kind in ("CONFIG", "CACHE", "STATE"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(home / kind.lower()))
    # Any run builds the probes, which takes seconds. A build is named by all that it depends on.
    (probes := DEV_CACHE / "probes" / "cubectl" / "probes").mkdir(parents=True, exist_ok=True)
    (home / "cache" / "cubectl").mkdir(parents=True)
    (home / "cache" / "cubectl" / "probes").symlink_to(probes)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cubectl(capfdbinary, monkeypatch):
    """Run a command in this process: `cubectl("config", "show", "--json").json`.

    With `terminal=(columns, lines)`, stdout passes for one.
    """

    def run(*arguments, stdin=b"", terminal=None):
        data = stdin.encode() if isinstance(stdin, str) else stdin
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data))))
        capfdbinary.readouterr()
        with monkeypatch.context() as patch:
            if terminal:
                patch.setattr(sys.stdout, "isatty", lambda: True)
                patch.setenv("COLUMNS", str(terminal[0]))
                patch.setenv("LINES", str(terminal[1]))
            status = main([str(argument) for argument in arguments])
        streams = capfdbinary.readouterr()
        return Result(status, *(stream.decode(errors="surrogateescape") for stream in streams))

    return run


@pytest.fixture
def shell(tmp_path_factory):
    """Run a script in which `cargo` replays recordings."""
    folder = tmp_path_factory.mktemp("bin")
    (folder / "cargo").write_text(_CARGO)
    (folder / "cargo").chmod(0o755)
    path = os.pathsep.join([str(folder), str(Path(sys.executable).parent), os.environ["PATH"]])

    def run(script, replay=ROOT / "configs" / "demo" / "before", status=0):
        variables = {"PATH": path, "REPLAY": str(replay), "GITHUB_STEP_SUMMARY": "summary.md"}
        options = {"env": os.environ | variables, "capture_output": True, "text": True}
        done = subprocess.run(["bash", "-ec", script], **options)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def oracle():
    """Run an independent program and return its stdout: `oracle("spirv-val", path)`."""

    def run(name, *arguments, **options):
        command = [find_oracle(name), *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def shared_data():
    """Third-party logs, modules and topologies, which are kept beside the checkout."""
    data = SHARED / "data"
    if os.environ.get("WITHOUT_SHARED_DATA"):
        pytest.skip("../shared/data is missing")
    return data if data.is_dir() else missing("../shared/data")


@pytest.fixture
def lavapipe(monkeypatch):
    """Vulkan programs that the test starts use the software driver."""
    for name, value in real_app.lavapipe_variables().items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def cubecl_app(lavapipe):
    """tests/cubecl_app, built on CubeCL 0.10. For tests marked `real`."""
    return real_app.build("0.10")


@pytest.fixture
def burn_app(lavapipe, monkeypatch):
    """The path of tests/burn_app, built on Burn 0.22. For tests marked `real`."""
    monkeypatch.setenv("BURN_DEVICE", "vulkan")
    # lavapipe takes longer to compile Burn's kernels than a test takes to run them.
    monkeypatch.setenv("MESA_SHADER_CACHE_DIR", str(DEV_CACHE / "shaders"))
    return real_burn.build(hooked=True)
