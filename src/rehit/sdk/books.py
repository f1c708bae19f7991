"""Engines, and what they keep. Clients wrapped with equal options share them, since people wrap per request."""

import logging
import secrets
import threading
from pathlib import Path
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from rehit.config import Config
from rehit.engine import Engine
from rehit.errors import UserError
from rehit.providers import prices
from rehit.providers.rulebook import Rulebook
from rehit.recent import Recent
from rehit.steps import Store, StoreError
from rehit.store.forks import watch_forks
from rehit.store.ledger import Ledger
from rehit.store.opening import open_folder, open_memory, open_shared, secret_in
from rehit.store.shared import SharedStore

MEMORY: Final = "memory"
Place = Path | str | Store
"""A folder, `MEMORY`, the URL of a shared store, or the user's own store."""

_log = logging.getLogger("rehit")
_REMEMBERED = 64
_LOGINS = 1024


class _Storage(Struct, frozen=True):
    place: Place
    store: Store
    secret: bytes
    ledger: Ledger | None = None
    fault: str = ""
    """Why memory stands in for the place."""
    shared: SharedStore | None = None


class Books:
    def __init__(self, config: Config, storage: _Storage) -> None:
        if config.policy.rewrite_signed and not storage.store.durable:
            raise UserError(
                "rewrite_signed=True needs a durable store, because a signed conversation cannot go on once its layout"
                f" is lost, and {storage.fault or 'this store ends with the process'}. Give store= a folder that"
                " lasts, or a Store whose `durable` is true"
            )
        self._storage = storage
        self.store, self.ledger = storage.store, storage.ledger
        self.store_is_foreign = storage.store is storage.place or storage.shared is not None
        rulebook, durable = Rulebook(config.rules), storage.store.durable
        policy = replace(config.policy, keep_warm=False)  # Pings need a process that stays up: the proxy.
        self.engine = Engine(policy, rulebook, storage.secret, durable=durable, shared=storage.shared)
        self._logins: Recent[int, tuple[object, str]] = Recent(_LOGINS)
        prices.preload()  # Here, so that no response and no event loop waits for it.
        watch_forks(self)

    def name_of(self, login: object) -> str:
        """Stands for a credential that we never see, so that two logins do not share a scope."""
        return (self._logins.get(id(login)) or self._logins.put(id(login), (login, secrets.token_hex())))[1]

    def before_fork(self) -> None:
        self.engine.lock.acquire()

    def after_fork(self, in_child: bool) -> None:
        self.engine.lock.release()


class _Shelf:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._storages: Recent[object, _Storage] = Recent(_REMEMBERED)
        self._books: Recent[object, Books] = Recent(_REMEMBERED)

    def books_for(self, config: Config, place: Place) -> Books:
        # A store need not be hashable. Its id stays its own, because whatever is kept here refers to it.
        where: object = place if isinstance(place, Path | str) else id(place)
        if place == config.store:
            where = place, config.store_secret, config.data_dir
        key = (where, config.policy, repr(config.rules))
        watch_forks(self)
        with self._lock:
            storage = self._storages.get(where) or self._storages.put(where, _open(place, config))
            return self._books.get(key) or self._books.put(key, Books(config, storage))

    def before_fork(self) -> None:
        """Whoever holds the lock may be waiting for the fork to end, so the child gets a new one instead."""

    def after_fork(self, in_child: bool) -> None:
        if in_child:
            self._lock = threading.Lock()


books_for = _Shelf().books_for


def _open(place: Place, config: Config) -> _Storage:
    try:
        if isinstance(place, Path):
            # Each row is written as its response ends: a serverless host freezes threads between calls.
            return _Storage(place, *open_folder(place), Ledger(place, config.retention_days, background=False))
        if place == MEMORY:
            return _Storage(place, *open_memory())
        if isinstance(place, str):
            shared = open_shared(place, config.store_secret)
            ledger = Ledger(config.data_dir, config.retention_days, background=False)
            return _Storage(place, shared, shared.secret, ledger, shared=shared)
        return _Storage(place, place, secret_in(place))
    except StoreError as error:
        _log.warning('%s. Nothing will outlive this process; store="memory" says that you expect this', error)
        return _Storage(place, *open_memory(), fault=str(error))
