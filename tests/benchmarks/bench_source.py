"""`source verify` against md5sum, on 10,000 files of 20 KB."""

import random

from cubectl.source.layout import tree_name
from cubectl.source.model import md5_hex
from tests.benchmarks.measure import Cost, measure, report
from tests.support import CUBECTL, find_oracle

FILES = 10_000
FILE_SIZE = 20_000


def fill(cache, files_per_tree):
    generator = random.Random(5)
    paths = []
    for _ in range(FILES // files_per_tree):
        texts = {f"src/k{n}.rs": generator.randbytes(FILE_SIZE) for n in range(files_per_tree)}
        tree = cache / tree_name({path: md5_hex(text) for path, text in texts.items()})
        (tree / "src").mkdir(parents=True)
        for path, text in texts.items():
            (tree / path).write_bytes(text)
            paths.append(tree / path)
    return paths


def run(scratch):
    verify = [*CUBECTL, "source", "verify", "--no-config", "--cache"]
    for files_per_tree in (FILES, 5, 1):
        cache = scratch / str(files_per_tree)
        md5sum = [find_oracle("md5sum"), *fill(cache, files_per_tree)]
        ours, start_up, peer = measure([*verify, cache], [*verify, scratch / "empty"], md5sum)
        net = Cost(ours.seconds - start_up.seconds, ours.peak_mb)
        what = f"verify {FILES:,} files, {files_per_tree:,} per tree, start-up aside"
        report(what, net, "md5sum", peer, 2)
