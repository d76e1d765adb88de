"""The site's own settings, in a throw-away data folder.

CYTOQUORUM_TEST_ON=postgres,s3 moves the tests to either or both of the servers that `.ci/services` starts.
"""

import atexit
import os
import shutil
import tempfile

from tests.services import forget_real_site

forget_real_site()
os.environ["CYTOQUORUM_HOME"] = tempfile.mkdtemp(prefix="cytoquorum-test-")
atexit.register(shutil.rmtree, os.environ["CYTOQUORUM_HOME"], ignore_errors=True)

from cytoquorum.annotate.config import environment  # noqa: E402
from cytoquorum.annotate.config.settings import *  # noqa: E402, F403
from cytoquorum.annotate.config.settings import DATABASES, HOME, STORAGES  # noqa: E402

ON = os.environ.get("CYTOQUORUM_TEST_ON", "").split(",")
if "postgres" in ON:
    DATABASES["default"] = environment.postgres_database(os.environ["CYTOQUORUM_TEST_POSTGRES"])
    DATABASES["default"] |= {"CONN_MAX_AGE": 0, "TEST": {"NAME": f"test_{os.getpid()}"}}
else:
    DATABASES["default"]["TEST"] = {"NAME": HOME / "test.sqlite3"}  # a file, so that threads share it as in real use
if "s3" in ON:
    STORAGES["default"] = {"BACKEND": "tests.bucket.BucketOfTheTest"}
PASSWORD_HASHERS = [f"django.contrib.auth.hashers.{name}PasswordHasher" for name in ("MD5", "PBKDF2")]
WHITENOISE_AUTOREFRESH = True  # plain addresses for static files, since `live_server` serves those itself
