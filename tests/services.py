"""The PostgreSQL and S3 servers that `.ci/services` starts, for sites that run as processes of their own."""

import contextlib
import os
import secrets


def forget_real_site():
    """Tests, and the commands that they run, must never reach the real site of whoever runs them."""
    for name in list(os.environ):
        if name.startswith(("CYTOQUORUM_", "AWS_", "DATABASE_URL")) and not name.startswith("CYTOQUORUM_TEST_"):
            del os.environ[name]
    os.environ.update(AWS_ACCESS_KEY_ID="test", AWS_SECRET_ACCESS_KEY="test", AWS_EC2_METADATA_DISABLED="true")


@contextlib.contextmanager
def new_database():
    """The URL of an empty database, which is dropped afterwards."""
    import psycopg

    server, name = os.environ["CYTOQUORUM_TEST_POSTGRES"], f"site_{secrets.token_hex(4)}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            yield f"{server.rpartition('/')[0]}/{name}"
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def bucket_settings():
    """For an empty part of the bucket."""
    bucket = f"cytoquorum/{secrets.token_hex(4)}"
    return {"CYTOQUORUM_S3_BUCKET": bucket, "CYTOQUORUM_S3_ENDPOINT": os.environ["CYTOQUORUM_TEST_S3"]}
