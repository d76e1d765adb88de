import os
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


def need(present, reason):
    """Skip where something is not installed. CI installs everything, so there it is a failure."""
    if not present:
        (pytest.fail if os.environ.get("CYTOQUORUM_TEST_ALL") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared():
    """The folder beside the clone with the real images and votes (`data/`) and other tools' files (`formats/`)."""
    need(SHARED.is_dir(), "the real data is not in ../shared")
    return SHARED
