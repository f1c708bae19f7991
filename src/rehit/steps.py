"""What the engine asks of a driver. The engine yields a step; the driver does the I/O and sends back the result."""

from collections.abc import Awaitable, Callable, Generator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from typing import Any, NoReturn, Protocol, TypeVar, cast

from msgspec import Struct

from rehit.policy import Upstream
from rehit.prompt import WireName

T = TypeVar("T")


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
    """Decompressed. After a `Send` it is there only for a status of 400 or more: the rest is left to be relayed."""


class Send(Struct, frozen=True):
    """Send upstream, and answer with a `Reply` as soon as the response starts. It replaces any earlier response."""

    body: bytes | None
    """Uncompressed JSON, or None for the caller's bytes exactly as they came."""


class Ask(Struct, frozen=True):
    """Make a request of our own to the same upstream, with the caller's credentials, and answer with the whole `Reply`.

    It never raises: the status is 0 if no whole response came. The response to an earlier `Send` is left as it is.
    """

    method: str
    path: str
    """As the upstream will see it, without the query."""
    body: bytes = b""
    """Uncompressed JSON."""
    query: str = ""
    timeout: float = 30.0

    def target(self, callers_query: str) -> str:
        """Return the path and query. The caller's key and API version carry over, but not its wish for a stream."""
        kept = [pair for pair in callers_query.split("&") if pair.startswith(("key=", "api-version="))]
        query = "&".join(filter(None, [self.query, *kept]))
        return f"{self.path}?{query}" if query else self.path


NO_ANSWER = Reply(0)
NOT_FOR_AN_ASK = ("accept", "accept-encoding", "content-type", "idempotency-key", "transfer-encoding")
"""Headers of the caller's that describe its own request only."""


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


class Wait(Struct, frozen=True):
    """Hold the request until another's response has started, or for `seconds` at most."""

    started: Future[float]
    seconds: float

    def run(self) -> None:
        with suppress(TimeoutError):
            self.started.result(self.seconds)

    async def run_async(self) -> None:
        import asyncio  # Slow to import, and a blocking driver has no use for it.

        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.wrap_future(self.started), self.seconds)


Step = Send | Ask | Wait | Load | Save


def unanswered(step: Ask) -> Reply:
    """For a driver that can make no request of its own."""
    return NO_ANSWER


def no_send(body: bytes | None) -> NoReturn:
    """For steps that serve no caller."""
    raise AssertionError("there is no caller's request to send")


def drive(
    steps: Generator[Step, Any, T], store: Store, send: Callable[[bytes | None], Reply], ask: Callable[[Ask], Reply]
) -> T:
    """Run steps with blocking calls."""
    answer: Any = None
    with closing(steps):
        try:
            while True:
                match step := steps.send(answer):
                    case Send():
                        answer = send(step.body)
                    case Ask():
                        answer = ask(step)
                    case Wait():
                        step.run()
                        answer = None
                    case _:
                        answer = step.run(store)
        except StopIteration as stop:
            return cast(T, stop.value)


async def drive_async(
    steps: Generator[Step, Any, T],
    use_store: Callable[[Load | Save], Awaitable[Any]],
    send: Callable[[bytes | None], Awaitable[Reply]],
    ask: Callable[[Ask], Awaitable[Reply]],
) -> T:
    """Run steps on an event loop."""
    answer: Any = None
    with closing(steps):
        try:
            while True:
                match step := steps.send(answer):
                    case Send():
                        answer = await send(step.body)
                    case Ask():
                        answer = await ask(step)
                    case Wait():
                        await step.run_async()
                        answer = None
                    case _:
                        answer = await use_store(step)
        except StopIteration as stop:
            return cast(T, stop.value)
