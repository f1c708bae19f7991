"""The secret that keys every stored hash, so that the databases alone cannot confirm a guessed prompt."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from rehit.steps import StoreError

SECRET_FILE = "secret"
SECRET_BYTES = 32


def load_secret(data_dir: Path) -> bytes:
    """Return the folder's secret, creating it on first use. Raises `StoreError` if that cannot be done."""
    path = Path(data_dir) / SECRET_FILE
    try:
        if not path.exists():
            _create(path)
        secret = path.read_bytes()
    except OSError as error:
        raise StoreError(f"cannot use {path}: {error.strerror}") from error
    if len(secret) != SECRET_BYTES:
        # A new secret would orphan every stored layout, so that choice is the user's.
        raise StoreError(f"{path} is damaged: restore it, or remove it to start without the stored layouts")
    return secret


def _create(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".secret-") as draft:
        draft.write(secrets.token_bytes(SECRET_BYTES))
        draft.flush()
        os.fsync(draft.fileno())
        # Unlike a rename, a link never replaces the secret of a process that got there first.
        with suppress(FileExistsError):
            os.link(draft.name, path)
    _sync_folder(path.parent)


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
