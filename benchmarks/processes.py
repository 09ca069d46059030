"""Whole processes: start-up, a query beside a pyAgrum script, peak memory, and the first run.

Times are medians of runs taken in turn with the peer's. The query gives all marginals with half the
leaves observed, from an unzipped BIF file. The first run has an empty kernel cache.
"""

import json
import os
import statistics
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import Result, plain_bif, print_results, run_process
from benchmarks.inference import half_the_leaves, load

EXAMPLE = next((Path(__file__).parents[1] / "examples").glob("*.bif.gz"))
PYAGRUM_QUERY = """
import json, sys, pyagrum
bn = pyagrum.loadBN(sys.argv[1])
engine = pyagrum.LazyPropagation(bn)
engine.setEvidence(json.loads(sys.argv[2]))
print(json.dumps({name: engine.posterior(name).tolist() for name in bn.names()}))
"""


def in_turn(ours, theirs, runs):
    """Each side's median seconds, peak bytes and output."""
    run_process(*ours)
    pairs = [(run_process(*ours), run_process(*theirs)) for _ in range(runs)]
    return [
        (statistics.median(run[0] for run in side), *side[0][1:])
        for side in zip(*pairs, strict=True)
    ]


def query(name, folder, runs):
    path, evidence = plain_bif(name, folder), half_the_leaves(load(name))[0]
    findings = [word for item in evidence.items() for word in ("-e", "=".join(item))]
    ours, theirs = in_turn(
        ("-m", "leanbn", "query", path, *findings, "--json"),
        ("-c", PYAGRUM_QUERY, path, json.dumps(evidence)),
        runs,
    )
    found, expected = json.loads(ours[2])["marginals"], json.loads(theirs[2])
    gap = max(np.abs(np.subtract([*found[v].values()], expected[v])).max() for v in found)
    note = (
        f"answers within {gap:.0e}; peak {ours[1] / 1e6:,.0f} MB against {theirs[1] / 1e6:,.0f} MB"
    )
    return Result("leanbn query", name, ours[0], "pyAgrum script", theirs[0], note)


def first_run(folder):
    words = ("-m", "leanbn", "compress", EXAMPLE, "-o", Path(folder, "small.leanbn"))
    environment = os.environ | {"NUMBA_CACHE_DIR": str(Path(folder, "kernels"))}
    cold, *warm = (run_process(*words, env=environment)[0] for _ in range(4))
    warm = statistics.median(warm)
    note = f"the first run takes {cold:.1f} s, {cold / warm:.1f} times as long"
    return Result("leanbn compress", EXAMPLE.name, warm, note=note)


def results():
    ours, theirs = in_turn(("-c", "import leanbn"), ("-c", "import numpy"), 9)
    yield Result("import", "leanbn", ours[0], "import numpy", theirs[0])
    with tempfile.TemporaryDirectory() as folder:
        for name in ("alarm", "hepar2", "andes", "pigs", "diabetes", "barley", "munin"):
            yield query(name, folder, 5)
        for name in ("munin1", "cpcs360b", "cpcs422b"):
            yield query(name, folder, 1)
        yield first_run(folder)


if __name__ == "__main__":
    print_results(results())
