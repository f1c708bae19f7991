"""Opens a store of layouts together with the secret that keys its hashes."""

import secrets
from pathlib import Path

from rehit.steps import Store, StoreError
from rehit.store.layouts import SqliteStore
from rehit.store.memory import MemoryStore
from rehit.store.secret import SECRET_BYTES, load_secret

_SECRET_ROW = b"rehit:secret"


def open_folder(data_dir: Path) -> tuple[SqliteStore, bytes]:
    """Raises `StoreError` if the folder cannot be used."""
    secret = load_secret(data_dir)
    return SqliteStore(data_dir), secret


def open_memory() -> tuple[MemoryStore, bytes]:
    return MemoryStore(), secrets.token_bytes(SECRET_BYTES)


def secret_in(store: Store) -> bytes:
    """Processes that share nothing but a store agree on the first secret saved there. Raises `StoreError`."""
    secret = store.save({_SECRET_ROW: secrets.token_bytes(SECRET_BYTES)}, sync=True)[_SECRET_ROW]
    if len(secret) != SECRET_BYTES:
        raise StoreError("the store's secret is damaged")
    return secret
