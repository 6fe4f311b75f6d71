"""Records tests/recordings/origins/vulkan-* on lavapipe: `python -m tests.origins.record`.

The others are from an H200: `memory` of tests/gpu/origins.py, 24 steps of the decoder of
tests/gpu/jobs.py with a mistake, and tests/gpu/torch_ladder.py. From an H100 are cuda-encoder,
that of tests/gpu/jobs.py, and cuda-cleanup, a small `saliency --cleanup`.
"""

import gzip
import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from cubectl.profile.readers.probe_blocks import HEADER, MAGIC, TRAILER, VERSION, iter_blocks
from tests import burn_runs, real_app, real_jobs
from tests.support import CUBECTL, DEV_CACHE, RECORDINGS

JOBS = {
    "ladder": "ladder --batch 128 --width 64 --heavy 2 --leak --memory",
    "learner": "learner --steps 5 --epochs 2",
    "decoder": "decoder --layer-check",
    "encoder": "encoder --sequence 8 --steps 10 --sample-loop --same-prompt",
    "server": "server --reload --history",
}


def keep(run, target, scratch, output):
    """As `burn_runs.keep_run`. The hooks' first record has the program's path."""
    burn_runs.keep_run(run, target, scratch)
    (target / "output.txt").write_text(output)
    for path in target.glob("*.hooks"):
        data = b""
        with path.open("rb") as stream:
            for api, kind, pid, nonce, size, payload in iter_blocks(stream):
                if kind == 1:
                    size, payload = len(b"program"), b"program"
                count = len(payload) // size if size else 0
                data += HEADER.pack(MAGIC, VERSION, api, kind, pid, nonce, size, count)
                data += payload + TRAILER
        Path(f"{path}.gz").write_bytes(gzip.compress(data, mtime=0))
        path.unlink()
    for path in target.iterdir():
        path.chmod(0o644)
    target.chmod(0o755)


def main():
    environment = os.environ | real_app.lavapipe_variables() | {"BURN_DEVICE": "vulkan"}
    environment["MESA_SHADER_CACHE_DIR"] = str(DEV_CACHE / "shaders")
    with TemporaryDirectory() as scratch:
        shutil.copy(real_jobs.build(), Path(scratch, "burn_jobs"))
        Path(scratch, "Cargo.toml").touch()
        for name, words in JOBS.items():
            job = ["./burn_jobs", *words.split()]
            options = {"cwd": scratch, "env": environment, "text": True}
            subprocess.check_output(job, **options)  # Fills the shader cache.
            command = [*CUBECTL, "--no-config", "run", "--origins", "-o", name, "--", *job]
            lines = subprocess.check_output(command, **options).splitlines(True)
            output = "".join(line for line in lines if line.startswith(("step ", "memory ")))
            keep(Path(scratch, name), RECORDINGS / "origins" / f"vulkan-{name}", scratch, output)


if __name__ == "__main__":
    main()
