"""The site's own settings, in a throw-away data folder."""

import atexit
import os
import shutil
import tempfile

os.environ["CYTOQUORUM_HOME"] = tempfile.mkdtemp(prefix="cytoquorum-test-")
atexit.register(shutil.rmtree, os.environ["CYTOQUORUM_HOME"], ignore_errors=True)

from cytoquorum.annotate.config.settings import *  # noqa: E402, F403
from cytoquorum.annotate.config.settings import HOME, SQLITE  # noqa: E402

SQLITE["TEST"] = {"NAME": HOME / "test.sqlite3"}  # a file, so that threads share it as they do in real use
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
