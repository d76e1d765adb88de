import os

import pytest

from tests.conftest import need
from tests.services import bucket_settings, new_database


@pytest.fixture
def on_servers():
    """The environment of a new site on PostgreSQL and S3."""
    need(os.environ.get("CYTOQUORUM_TEST_POSTGRES"), "PostgreSQL and S3 are not running: source .ci/services")
    with new_database() as url:
        yield {"DATABASE_URL": url, **bucket_settings()}
