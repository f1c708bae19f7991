"""What the engine asks of a driver. The engine yields a step; the driver does the I/O and sends back the result."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from msgspec import Struct

from rehit.policy import Upstream
from rehit.prompt import WireName


class Request(Struct, frozen=True):
    upstream: Upstream
    wire: WireName
    path: str
    """As the upstream will see it, without the query."""
    headers: Mapping[str, str]
    """Must answer to lower-case names."""
    body: bytes
    """Decompressed."""
    query: str = ""


class Reply(Struct, frozen=True):
    status: int
    body: bytes = b""
    """Decompressed. Needed only for a status of 400 or more; any other response is left unread, to be relayed."""


class Send(Struct, frozen=True):
    """Send upstream, and answer with a `Reply` as soon as the response starts. It replaces any earlier response."""

    body: bytes | None
    """Uncompressed JSON, or None for the caller's bytes exactly as they came."""


class Store(Protocol):
    """Small values under keyed hashes. Methods raise `StoreError` when the store cannot be used."""

    durable: bool
    """What it holds outlives the process."""

    def load(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """Return the rows that exist."""

    def save(self, rows: Mapping[bytes, bytes], *, replace: bool = False, sync: bool = False) -> dict[bytes, bytes]:
        """Store rows, renew their retention, and return what the store now holds under those keys.

        A row that exists is kept unless `replace` is set. The rows survive the death of the process once this
        returns, and with `sync` a power cut too.
        """


class StoreError(Exception):
    """The store is full, locked, damaged or out of reach."""


class Load(Struct, frozen=True):
    keys: Sequence[bytes]

    def run(self, store: Store) -> dict[bytes, bytes] | None:
        """Return the answer for the engine, which is None if the store failed."""
        try:
            return store.load(self.keys)
        except StoreError:
            return None


class Save(Struct, frozen=True):
    rows: Mapping[bytes, bytes]
    replace: bool = False
    sync: bool = False

    def run(self, store: Store) -> dict[bytes, bytes] | None:
        """Return the answer for the engine, which is None if the store failed."""
        try:
            return store.save(self.rows, replace=self.replace, sync=self.sync)
        except StoreError:
            return None


Step = Send | Load | Save
