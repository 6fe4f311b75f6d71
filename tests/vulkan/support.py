"""Runs scripts of client.c under the layer, with sanitizers, and validation below it."""

import json
import os
import subprocess
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from cubectl.probes import building, vulkan
from cubectl.probes.rewriting import serving
from cubectl.profile.readers import probe
from cubectl.profile.readers.interface import Reading
from cubectl.profile.readers.probe_blocks import iter_blocks
from cubectl.profile.work.document import read_counts, write_counts
from cubectl.workflow.recording.counting.modules import Modules
from cubectl.workflow.recording.counting.tallying import tally
from tests import real_app
from tests.support import DEV_CACHE, ORACLES, find_oracle, missing

HERE = Path(__file__).parent
SDK = DEV_CACHE / "vulkan-sdk"
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
# GCC 12's leak check guesses where a loaded library's thread-locals lie, and may crash.
LEAK_OPTIONS = "intercept_tls_get_addr=0:print_suppressions=0"
VALIDATION = "VK_LAYER_KHRONOS_validation"

_numbers = count()


def headers():
    return SDK / "include" if SDK.is_dir() else missing("the Vulkan SDK (see `make oracles`)")


def build_client(folder, *flags):
    client, loader = folder / "client", ORACLES / "lib" / "libvulkan.so.1"
    command = ["cc", "-g", "-pthread", f"-I{headers()}", *flags, HERE / "client.c", loader]
    subprocess.run([*command, "-o", client], check=True)
    return client


def compile_glsl(source, *options, target="vulkan1.3", entry="main"):
    """The path of the module, in the working directory."""
    path = Path(f"kernel-{next(_numbers)}.spv")
    command = [find_oracle("glslang"), "--stdin", "-S", "comp", "--target-env", target, "-o", path]
    command += ["-e", entry, "--source-entrypoint", "main", *options]
    done = subprocess.run(command, input=f"#version 460\n{source}", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    return path


def write_script(script):
    """Commands end with `;` or a line."""
    path = Path(f"script-{next(_numbers)}.txt")
    commands = (command.strip() for line in script.splitlines() for command in line.split(";"))
    path.write_text("\n".join(filter(None, commands)))
    return path


@dataclass
class Outcome:
    records: Path
    printed: list[int]
    stderr: str

    @property
    def trace(self):
        with self.records.open("rb") as stream:
            return probe.read(Reading(stream, "records"))

    @property
    def launches(self):
        """The name and grid of each."""
        trace = self.trace
        names = [trace.variants[variant].kernel for variant in trace.variant_ids]
        return list(zip(names, trace.setups["grid"][trace.setup_ids].tolist(), strict=True))

    def items(self, kind, layout):
        with self.records.open("rb") as stream:
            blocks = [block for block in iter_blocks(stream) if block.kind == kind]
        return [item for block in blocks for item in block.items(layout)]


class Bench:
    """Made once, as building with sanitizers is slow."""

    def __init__(self, folder):
        self.folder = folder
        self.client = build_client(folder, *SANITIZERS)
        self._write_odd_layer()
        self.plain = os.environ | real_app.lavapipe_variables()
        self.plain["MESA_SHADER_CACHE_DISABLE"] = "true"
        below = {
            "VK_INSTANCE_LAYERS": VALIDATION,
            "VK_ADD_LAYER_PATH": f"{SDK}/share/vulkan/explicit_layer.d:{folder}",
            "LD_LIBRARY_PATH": f"{self.plain['LD_LIBRARY_PATH']}:{folder}",
            "VK_LAYER_VALIDATE_SYNC": "1",
            "LSAN_OPTIONS": f"{LEAK_OPTIONS}:suppressions={folder}/leaks",
            "VK_LOADER_DISABLE_DYNAMIC_LIBRARY_UNLOADING": "1",
        }
        (folder / "leaks").write_text("leak:libLLVM\nleak:libvulkan_lvp\n")
        for library in ("libVkLayer_khronos_validation.so", "libstdc++.so.6", "libgcc_s.so.1"):
            (folder / library).symlink_to(SDK / "lib" / library)
        self.environment = self.plain | below
        flags = [*building.STRICT_FLAGS, *SANITIZERS, "-O0"]
        self.environment |= vulkan.prepare(self.environment, flags=flags)

    def _write_odd_layer(self):
        library = self.folder / "libodd.so"
        command = ["cc", "-shared", "-fPIC", f"-I{headers()}", HERE / "odd_device.c", "-o", library]
        subprocess.run(command, check=True)
        layer = {"name": "VK_LAYER_odd", "type": "GLOBAL", "library_path": str(library)}
        layer |= {"api_version": "1.4.0", "implementation_version": "1", "description": "odd"}
        manifest = {"file_format_version": "1.1.2", "layer": layer}
        (self.folder / "odd.json").write_text(json.dumps(manifest))

    def odd(self, bits=64):
        """Variables that put odd_device.c below the layer."""
        return {"VK_INSTANCE_LAYERS": f"{vulkan.LAYER}:VK_LAYER_odd", "ODD_BITS": str(bits)}

    def start(self, script, **variables):
        records = Path(f"records-{next(_numbers)}.probe").absolute()
        environment = self.environment | {"CUBECTL_PROBE_FILE": str(records)} | variables
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = [self.client, write_script(script)]
        return subprocess.Popen(command, env=environment, text=True, **pipes), records

    def run(self, script, *, status=0, is_quiet=True, **variables):
        client, records = self.start(script, **variables)
        try:
            stdout, stderr = client.communicate(timeout=300)
        finally:
            client.kill()
        # The validation layer writes to stdout.
        lines = stdout.splitlines()
        stderr += "\n".join(line for line in lines if not line.isdigit())
        assert client.returncode == status, (client.returncode, stderr)
        assert not (is_quiet and stderr), stderr
        return Outcome(records, [int(line) for line in lines if line.isdigit()], stderr)

    def count(self, script, **options):
        """A `CountedRun`."""
        modules = Modules()
        with serving(modules.rewrite) as variables:
            outcome = self.run(script, **options, **variables)
        write_counts(path := Path("counts.json"), tally(outcome.records, modules))
        return read_counts(path)
