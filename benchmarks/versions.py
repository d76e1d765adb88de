"""Measuring an older version beside this one. The driver is the same, and only the processes that it starts differ."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from unittest import mock

HERE = Path(__file__).resolve().parent.parent


def add_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--before", type=_checkout, metavar="CHECKOUT", help="also measure the version in this folder")


def _checkout(path: str) -> Path:
    if not Path(path, "cytoquorum", "__main__.py").exists():  # or this version would be measured twice
        raise argparse.ArgumentTypeError(f"{path} is no checkout of cytoquorum.")
    return Path(path).resolve()


def variables_for(checkout: Path) -> dict[str, str]:
    """With these, a new Python imports that checkout, and not the folder that it starts in."""
    return {"PYTHONPATH": str(checkout), "PYTHONSAFEPATH": "1"}


def run_parts(description: str | None, *parts: Callable[..., None], call: Callable = lambda part: part()) -> None:
    """Run the parts that the command line names, or all: each on this version, and then on the one before."""
    named = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(named))
    add_option(parser)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(named):
        parser.error(f"There is no part called {unknown.pop()}.")
    versions = {"now": HERE} | ({"before": options.before} if options.before else {})
    for name in options.parts or named:
        for version, checkout in versions.items():
            print(f"== {name}, {version}", flush=True)
            with mock.patch.dict(os.environ, variables_for(checkout)):
                call(named[name])
