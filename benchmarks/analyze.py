"""`cytoquorum analyze` beside pandas, crowd-kit, statsmodels and krippendorff, on simulated votes.

python -m benchmarks.analyze --peer-python PYTHON_WITH_CROWD_KIT
python -m benchmarks.analyze --large
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

ROOT = Path(__file__).parents[1]
SHAPES = {  # items, votes for each, observers, labels
    "crowd": (200_000, 5, 1000, 3),
    "panel": (50_000, 20, 20, 2),
}
LARGE = 1_000_000, 10, 20_000, 4
# Like the peers' own figure, this leaves out the start of Python and the imports.
POINT_ESTIMATES = """
import json, sys, time
import scipy.special, cytoquorum.analysis.agreement.estimate
from cytoquorum.analysis.results import analyze_votes
start = time.perf_counter()
figures = analyze_votes(sys.argv[1], intervals=False).summary()
print(json.dumps(figures | {"seconds": time.perf_counter() - start}))
"""


def write_votes(path, items, votes_each, observers, labels):
    """Observers of unequal skill, on items of unequal difficulty, in shuffled rows."""
    rng = np.random.default_rng(0)
    # One observer from each of as many equal blocks as there are votes, so that none gets an item twice.
    block = observers // votes_each
    observer = rng.integers(block, size=(items, votes_each)) + block * np.arange(votes_each)
    sees = rng.random(observer.shape) < rng.beta(6, 2, observers)[observer] * rng.beta(5, 1, (items, 1))
    label = np.where(sees, rng.integers(labels, size=(items, 1)), rng.integers(labels, size=observer.shape))
    numbers = pl.DataFrame(
        {"item": np.repeat(np.arange(items), votes_each), "observer": observer.ravel(), "label": label.ravel()}
    )
    named = numbers.select(pl.format(f"{column}{{}}", column).alias(column) for column in numbers.columns)
    named.sample(fraction=1, shuffle=True, seed=0).write_csv(path)


def run(*command):
    """The JSON that a process prints, its seconds from start to end, and its peak memory in GB."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=ROOT) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[:3]} failed.")
    return (
        json.loads(output),
        time.perf_counter() - start,
        usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9,
    )


def analyze(path):
    return run(sys.executable, "-m", "cytoquorum", "analyze", path, "--json")


def compare(name, path, peer_python):
    theirs, their_whole, _ = run(peer_python, "-m", "benchmarks.analyze_peers", path)
    ours, *_ = run(sys.executable, "-c", POINT_ESTIMATES, path)
    _, whole, _ = analyze(path)
    for figure in ("mean_agreement", "fleiss_kappa", "krippendorff_alpha"):
        assert math.isclose(ours[figure], theirs[figure], abs_tol=1e-8), figure
    for what, we, they in [
        ("point estimates", ours["seconds"], theirs["seconds"]),
        ("whole process", whole, their_whole),
    ]:
        print(f"{name}, {what}: {we:.2f} s, peers {they:.2f} s, {they / we:.1f} times as fast", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--large", action="store_true", help="10,000,000 votes by 20,000 observers, with no peer")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "votes.csv"
        if options.large:
            write_votes(path, *LARGE)
            figures, seconds, memory = analyze(path)
            print(f"{figures['votes']:,} votes by {figures['observers']:,} observers: {seconds:.1f} s, {memory:.2f} GB")
            return
        times = [analyze(ROOT / "tests" / "data" / "paper-figures.csv")[1] for _ in range(5)]
        print(f"The paper's table, whole process: {statistics.median(times):.2f} s", flush=True)
        subprocess.run([options.peer_python, "-c", "import benchmarks.analyze_peers"], check=True, cwd=ROOT)  # warm
        for name, shape in SHAPES.items():
            write_votes(path, *shape)
            compare(name, path, options.peer_python)


if __name__ == "__main__":
    main()
