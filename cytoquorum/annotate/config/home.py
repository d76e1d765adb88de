"""The data folder, which holds the database, the images and the secret key."""

import contextlib
import os
import secrets
import tempfile
from pathlib import Path

import platformdirs

DATABASE_FILE = "cytoquorum.sqlite3"
FILES_FOLDER = "files"


def home_folder() -> Path:
    folder = Path(os.environ.get("CYTOQUORUM_HOME") or platformdirs.user_data_dir("cytoquorum")).expanduser().resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def secret_key(home: Path) -> str:
    """The site's key, made on first use."""
    path = home / "secret-key"
    if not path.exists():
        # Written aside and then linked: processes that start together must all end up with the same whole key.
        with tempfile.NamedTemporaryFile("w", dir=home) as draft, contextlib.suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            os.fsync(draft.fileno())
            path.hardlink_to(draft.name)
    return path.read_text().strip()
