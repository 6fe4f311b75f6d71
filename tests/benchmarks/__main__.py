"""`python -m tests.benchmarks [NAME...]` calls `run(scratch_folder)` of each bench_NAME.py."""

import sys
import tempfile
from importlib import import_module
from pathlib import Path

everything = sorted(path.stem[6:] for path in Path(__file__).parent.glob("bench_*.py"))
for name in sys.argv[1:] or everything:
    print(f"== {name}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        import_module(f"tests.benchmarks.bench_{name}").run(Path(scratch))
