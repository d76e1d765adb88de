import argparse
import secrets
import sys
import tempfile
from pathlib import Path

from benchmarks import interfaces
from benchmarks.interfaces import crowds, fields, models, pixels, publishing, readers, samples, votes
from benchmarks.interfaces.bench import INTERFACES, Bench, Times
from benchmarks.interfaces.inputs import Inputs

GROUPS = votes, publishing, readers, models, samples, fields, pixels, crowds
FEATURES = {module.__name__.rpartition(".")[2]: module for module in GROUPS}


def measure(name: str, inputs: Inputs) -> Times:
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), inputs)
        FEATURES[name].measure(bench)
        return bench.times


def table_rows(runs: list[Times]) -> list[str]:
    def cell(what: str, interface: str) -> str:
        seconds = [run[what][interface] for run in runs if interface in run[what]]
        return "; ".join(
            f"{one:.0f}" if one >= 9.95 else f"{one:.2g}" if one < 0.95 else f"{one:.1f}" for one in seconds
        )

    return [f"| {what} | {' | '.join(cell(what, interface) for interface in INTERFACES)} |" for what in runs[0]]


def main() -> None:
    parser = argparse.ArgumentParser(description=interfaces.__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("features", nargs="*", metavar="FEATURE", help=", ".join(FEATURES))
    parser.add_argument("--scales", type=float, nargs="+", default=[1, 10])
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    options = parser.parse_args()
    if unknown := set(options.features) - set(FEATURES):
        parser.error(f"There is no feature called {unknown.pop()}.")
    print(f"Seed {options.seed}", file=sys.stderr)
    print(f"| Seconds | {' | '.join(INTERFACES)} |\n|{' --- |' * (1 + len(INTERFACES))}")
    with tempfile.TemporaryDirectory() as folder:
        sizes = [Inputs(Path(folder, str(scale)), scale, options.seed + n) for n, scale in enumerate(options.scales)]
        for name in options.features or FEATURES:
            print(f"| **{FEATURES[name].TITLE}** |{' |' * len(INTERFACES)}")
            print(*table_rows([measure(name, inputs) for inputs in sizes]), sep="\n", flush=True)


main()
