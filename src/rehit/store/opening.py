"""Opens a store of layouts together with the secret that keys its hashes."""

import secrets
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from rehit.errors import UserError
from rehit.steps import Store, StoreError
from rehit.store.layouts import SqliteStore
from rehit.store.memory import MemoryStore
from rehit.store.secret import SECRET_BYTES, load_secret

if TYPE_CHECKING:
    from rehit.store.redis import RedisStore

_SECRET_ROW = b"rehit:secret"


class ClosableStore(Store, Protocol):
    def close(self) -> None: ...


def open_folder(data_dir: Path) -> tuple[SqliteStore, bytes]:
    """Raises `StoreError` if the folder cannot be used."""
    secret = load_secret(data_dir)
    return SqliteStore(data_dir), secret


def open_shared(url: str, secret: str = "") -> "RedisStore":
    """A server that is out of reach is no error: the store joins it once it answers."""
    try:
        from rehit.store.redis import RedisStore
    except ImportError:
        raise UserError("a shared store needs the redis package: pip install 'rehit[redis]'") from None
    return RedisStore(url, sha256(secret.encode()).digest() if secret else None)


def open_memory() -> tuple[MemoryStore, bytes]:
    return MemoryStore(), secrets.token_bytes(SECRET_BYTES)


def secret_in(store: Store) -> bytes:
    """Processes that share nothing but a store agree on the first secret saved there. Raises `StoreError`."""
    secret = store.save({_SECRET_ROW: secrets.token_bytes(SECRET_BYTES)}, sync=True)[_SECRET_ROW]
    if len(secret) != SECRET_BYTES:
        raise StoreError("the store's secret is damaged")
    return secret
