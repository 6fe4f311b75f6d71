"""Renews the libraries that the report embeds, from npm: `python -m tests.vendor`."""

import subprocess
import tarfile
import tempfile
from pathlib import Path

from tests.support import ROOT

VENDOR = ROOT / "cubectl" / "workflow" / "report" / "assets" / "vendor"
PACKAGES = {
    "uplot@1.6.32": ["dist/uPlot.iife.min.js", "dist/uPlot.min.css"],
    "d3@7.9.2": ["dist/d3.min.js"],
    "d3-flame-graph@5.0.0": ["dist/d3-flamegraph.umd.min.js"],
}


def main():
    for package, members in PACKAGES.items():
        with tempfile.TemporaryDirectory() as scratch:
            subprocess.run(["npm", "pack", "--silent", package], cwd=scratch, check=True)
            with tarfile.open(next(Path(scratch).glob("*.tgz"))) as archive:
                for member in ("LICENSE", *members):
                    target = VENDOR / package.partition("@")[0] / Path(member).name
                    target.write_bytes(archive.extractfile(f"package/{member}").read())


if __name__ == "__main__":
    main()
