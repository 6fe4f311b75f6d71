"""The probes and the witness under the sanitizers, while threads work and windows come and go.

tests/vulkan runs all of the layer's tests under AddressSanitizer and UBSan.
"""

import os
import subprocess
import time
from pathlib import Path

import pytest

from cubectl.probes import building, cuda, vulkan, witness
from cubectl.probes.cupti import find_cupti
from cubectl.profile.readers.dispatch import read_launches
from cubectl.workflow.recording.live import going_live
from cubectl.workflow.recording.losses import Ledger
from tests import real_app
from tests.probes.mock_cuda import build_client, machine
from tests.vulkan import support
from tests.vulkan.test_layer import INCREMENT

SANITIZERS = {"address": support.SANITIZERS, "thread": ["-fsanitize=thread"]}
# Without address randomization, which GCC 12's ThreadSanitizer cannot always live with.
FIXED_ADDRESSES = ["setarch", "-R"]


def run_quietly(command, environment, *, with_windows):
    """The number of launches recorded."""
    records = Path("records").absolute()
    records.write_bytes(b"")
    is_fixable = subprocess.run([*FIXED_ADDRESSES, "true"], capture_output=True).returncode == 0
    with going_live(Path()) as live, open("stderr", "w") as stderr:
        environment = environment | live.variables | {"CUBECTL_PROBE_FILE": str(records)}
        live.set_opening(time.monotonic_ns() if with_windows else 1)
        command = [*FIXED_ADDRESSES * is_fixable, *command]
        with subprocess.Popen(command, env=environment, stderr=stderr) as program:
            while with_windows and program.poll() is None:
                time.sleep(0.1)
                live.set_closing(time.monotonic_ns())
                time.sleep(0.03)
                live.set_opening(time.monotonic_ns())
                live.set_closing(0)
    assert (program.returncode, Path("stderr").read_text()) == (0, "")
    assert with_windows or Ledger(records).losses() == []
    with records.open("rb") as stream:
        return len(read_launches(stream).durations_ns)


@pytest.mark.parametrize("sanitizer", SANITIZERS)
def test_the_cuda_probe(sanitizer):
    flags = [*SANITIZERS[sanitizer], "-O1"]
    environment = os.environ | machine(*flags).variables | {"LSAN_OPTIONS": support.LEAK_OPTIONS}
    strict = [*building.STRICT_FLAGS, *flags]
    probe = str(cuda.build_probe(find_cupti(environment, None), environment, strict))
    environment |= dict.fromkeys([cuda.INJECTION, cuda.NVTX_INJECTION], probe)
    environment |= witness.prepare(environment, flags=[*building.STRICT_FLAGS])
    client = build_client(*flags)
    assert run_quietly([client, "100"], environment, with_windows=False) == 4 * 100 * 10
    assert run_quietly([client, "100", "_exit"], environment, with_windows=False) == 4 * 100 * 10
    assert run_quietly([client, "300"], environment, with_windows=True) > 0
    assert run_quietly([client], environment, with_windows=False) == 1


def test_the_vulkan_layer_has_no_race():
    flags = [*SANITIZERS["thread"], "-O1"]
    environment = os.environ | real_app.lavapipe_variables()
    environment |= vulkan.prepare(environment, flags=flags)
    # lavapipe is not instrumented, so its own synchronization cannot be seen.
    environment["TSAN_OPTIONS"] = "ignore_noninstrumented_modules=1:suppressions=driver"
    Path("driver").write_text("race:libvulkan_lvp\nmutex:libvulkan_lvp\nrace:libLLVM\n")
    module = support.compile_glsl(INCREMENT)
    work = support.write_script("""begin 1 again; bind 0; dispatch 1 1 1; end; repeat 100
        begin 0 once; stamp 0; bind 0; dispatch 1 1 1; stamp 1; copy 0 5 64; end
        submit 0 01 fenced; done""")
    script = f"device modern; kernel 0 {module} main module; {f'thread {work};' * 3} join; destroy"
    command = [support.build_client(Path.cwd(), *flags), support.write_script(script)]
    assert run_quietly(command, environment, with_windows=False) == 3 * 100 * 2
    assert run_quietly(command, environment, with_windows=True) > 0


def test_the_witness_is_clean_under_the_address_sanitizer():
    Path("leave.c").write_text("""#include <stdlib.h>
        #include <unistd.h>
        int main(int count, char **words) {
          if (count > 1) _exit(getenv("CUBECL_DEBUG_LOG") ? 0 : 1);
          execlp("no-such-program", "", NULL);
          execl(words[0], words[0], "again", NULL);
        }""")
    subprocess.run(["cc", "-fsanitize=undefined", "leave.c", "-o", "leave"], check=True)
    runtime = subprocess.check_output(["cc", "-print-file-name=libasan.so"], text=True).strip()
    environment = os.environ | witness.prepare(os.environ, flags=SANITIZERS["address"])
    environment |= {
        "LD_PRELOAD": f"{runtime}:{environment['LD_PRELOAD']}",
        "CUBECL_DEBUG_LOG": "log",
    }
    with going_live(Path()) as live:
        environment |= live.variables | {witness.MARKS: "inNoProgram norThis"}
        done = subprocess.run(["./leave"], env=environment, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        assert live.programs.read_bytes().count(b"start\0") == 2
