"""A store on Redis or Valkey, which replicas and wrapped clients share. Every key in it expires."""

import atexit
import secrets
import ssl
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from rehit.errors import UserError
from rehit.steps import StoreError
from rehit.store.breaker import Breaker
from rehit.store.forks import watch_forks
from rehit.store.layouts import RETENTION_DAYS
from rehit.store.secret import SECRET_BYTES
from rehit.store.shared import KEPT_NOTES, Heard, Place

Command = tuple[Any, ...]

_SECRET_KEY = b"rehit:secret"
_ROW, _CHANNEL = b"rehit:row:", b"rehit:notes:"
_DAY = 86_400
_ROW_SECONDS = RETENTION_DAYS * _DAY
_TIMEOUT = 0.25
_PROBE_EVERY = 1.0
_MOST_UNPOSTED = 2_000
_MOST_CONNECTIONS = 1_000
_FAULTS = (
    (ssl.SSLCertVerificationError, "has a certificate that is not trusted for its name (see ssl_ca_certs)"),
    (ssl.SSLError, "does not complete a TLS handshake"),
    (redis.AuthenticationError, "refused the user name or password"),
    (redis.exceptions.NoPermissionError, "does not allow this user a command or key that rehit needs"),
    (redis.ReadOnlyError, "is a read-only replica"),
    (redis.TimeoutError, "does not answer in time"),
    (redis.ConnectionError, "cannot be reached"),
)


class _FullError(StoreError):
    """It can still be read, so the breaker stays closed."""


class RedisStore:
    """A `shared.SharedStore`. With no `secret`, all agree on the first one that was put into the server."""

    durable = True

    def __init__(self, url: str, secret: bytes | None = None) -> None:
        self._client = _client_for(url)
        self.secret, self._is_secret_given = secret or secrets.token_bytes(SECRET_BYTES), secret is not None
        self._breaker = Breaker()
        self._is_closed = False
        self._forget_thread()
        self._probe()
        watch_forks(self)
        atexit.register(self.close)

    def load(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        return _found(keys, self._call([("GET", _ROW + key) for key in keys]))

    def save(self, rows: Mapping[bytes, bytes], *, replace: bool = False, sync: bool = False) -> dict[bytes, bytes]:
        """What a power cut loses is up to the server's settings, so `sync` adds nothing."""
        commands: list[Command] = []
        for key, value in rows.items():
            commands += _keeping(_ROW + key, value, _DAY if key.startswith(b"lease:") else _ROW_SECONDS, replace)
        return dict(zip(rows, self._call(commands, atomic=True)[1::2], strict=True))

    def listen(self, channel: bytes, after: Place, keys: Sequence[bytes]) -> Heard:
        read = ("XREVRANGE", _CHANNEL + channel, "+", f"({after[0]}-{after[1]}", "COUNT", KEPT_NOTES)
        notes, *values = self._call([read, *(("GET", _ROW + key) for key in keys)])
        return Heard(_found(keys, values), [(_place(name), fields.get(b"n", b"")) for name, fields in reversed(notes)])

    def post(self, channel: bytes, note: bytes) -> None:
        self._start_thread()
        if not self._breaker.fault and self._unposted.qsize() < _MOST_UNPOSTED:
            self._unposted.put((_CHANNEL + channel, note))

    def close(self) -> None:
        atexit.unregister(self.close)
        self._is_closed = True
        if self._thread:
            self._unposted.put(None)
            self._thread.join(4 * _TIMEOUT)
        self._client.close()

    def before_fork(self) -> None:
        """The client sees a fork by itself, and the child makes a new queue and thread."""

    def after_fork(self, in_child: bool) -> None:
        if in_child:
            self._forget_thread()

    def _call(self, commands: Sequence[Command], *, atomic: bool = False) -> list[Any]:
        if self._breaker.fault:
            self._start_thread()
            raise StoreError(f"the shared store {self._breaker.fault}")
        started = time.monotonic()
        if self._is_secret_given:
            replies = self._execute(commands, atomic)
        else:
            *replies, secret = self._execute([*commands, ("GETEX", _SECRET_KEY, "EX", _ROW_SECONDS)], atomic)
            if secret != self.secret and not self._agree_on_secret():
                raise self._failure("holds a new secret")
        self._breaker.note_call(time.monotonic() - started)
        return replies

    def _execute(self, commands: Sequence[Command], atomic: bool = False) -> list[Any]:
        try:
            with self._client.pipeline(transaction=atomic) as pipeline:
                for command in commands:
                    pipeline.execute_command(*command)  # type: ignore[no-untyped-call]
                return list(pipeline.execute())
        except redis.OutOfMemoryError:
            self._breaker.note_full()
            raise _FullError("the shared store is full") from None
        except Exception as error:  # The client's errors are of many kinds, and their text may quote the URL or a row.
            known = (fault for kind, fault in _FAULTS if isinstance(error, kind) or isinstance(error.__context__, kind))
            raise self._failure(next(known, f"failed with {type(error).__name__}")) from None

    def _failure(self, fault: str) -> StoreError:
        self._breaker.open(fault)
        self._start_thread()
        return StoreError(f"the shared store {fault}")

    def _agree_on_secret(self) -> bool:
        """Offer ours, and take the one that the server then holds. Return whether that is ours."""
        offer = _keeping(_SECRET_KEY, self.secret, _ROW_SECONDS, replace=False)
        held: bytes = self._execute(offer[1:])[0] or self._execute(offer, atomic=True)[1]  # A full server takes none.
        if len(held) != SECRET_BYTES:
            raise self._failure("holds a damaged secret")
        ours, self.secret = self.secret, held
        return ours == self.secret

    def _probe(self) -> None:
        with suppress(StoreError):
            self._execute([("PING",)])  # Connects, which is not to be timed.
            started = time.monotonic()
            with suppress(_FullError):
                self._execute(_keeping(b"rehit:probe", b"", 1, replace=True))
            seconds = time.monotonic() - started
            # After a change of secret it stays open for one more round, until no request uses the old one.
            if self._is_secret_given or self._agree_on_secret():
                self._breaker.note_probe(seconds)

    def _forget_thread(self) -> None:
        self._unposted: SimpleQueue[tuple[bytes, bytes] | None] = SimpleQueue()
        self._thread: threading.Thread | None = None
        self._starting = threading.Lock()

    def _start_thread(self) -> None:
        if self._thread is None and self._starting.acquire(blocking=False):
            thread = threading.Thread(target=self._work, name="rehit-store", daemon=True)
            thread.start()
            self._thread = thread

    def _work(self) -> None:
        while not (self._is_closed and self._unposted.empty()):
            if self._breaker.fault and not self._is_closed:
                time.sleep(_PROBE_EVERY)
                self._probe()
                continue
            with suppress(Empty, StoreError):
                posts = [self._unposted.get(timeout=_PROBE_EVERY)]
                posts += [self._unposted.get_nowait() for _ in range(min(self._unposted.qsize(), 64))]
                self._call([command for post in posts if post for command in _posting(*post)], atomic=True)


def _client_for(url: str) -> redis.Redis:
    defaults = {"socket_timeout": _TIMEOUT, "socket_connect_timeout": _TIMEOUT, "max_connections": _MOST_CONNECTIONS}
    # The URL may be one that an application uses too, with options of its own.
    fixed = {"protocol": 2, "decode_responses": False, "retry": Retry(NoBackoff(), 0)}
    try:
        pool = redis.ConnectionPool(**defaults | parse_url(url) | fixed)  # type: ignore[no-untyped-call]
        pool.connection_class(**pool.connection_kwargs)  # Checks the options without connecting.
    except (TypeError, ValueError, redis.RedisError):
        raise UserError("store: the URL has a port or an option that the redis package does not take") from None
    return redis.Redis.from_pool(pool)


def _keeping(key: bytes, value: bytes, seconds: int, replace: bool) -> list[Command]:
    """The second command answers with what the key holds."""
    return [("SET", key, value, "EX", seconds, *(() if replace else ("NX",))), ("GETEX", key, "EX", seconds)]


def _posting(key: bytes, note: bytes) -> list[Command]:
    return [("XADD", key, "MAXLEN", KEPT_NOTES, "*", "n", note), ("EXPIRE", key, _DAY)]


def _found(keys: Sequence[bytes], values: Sequence[bytes | None]) -> dict[bytes, bytes]:
    return {key: value for key, value in zip(keys, values, strict=True) if value is not None}


def _place(name: bytes) -> Place:
    milliseconds, number = name.split(b"-")
    return int(milliseconds), int(number)
