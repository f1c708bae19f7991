"""An engine's dealings with other replicas: it reads their notes before it plans or pings, and posts its own."""

import logging
import os
import secrets
import threading
from collections.abc import Callable, Sequence
from functools import partial

import msgspec

from rehit.engine.layouts import Doing, Layouts, Rows
from rehit.engine.pings import Pings
from rehit.engine.upkeep import Kept
from rehit.plan.job import Job, Lane
from rehit.plan.replicas.memory import SharedMemory
from rehit.plan.replicas.notes import FORMAT, Note, Pinged
from rehit.plan.replicas.planner import SharedPlanner
from rehit.policy import Policy
from rehit.recent import Recent
from rehit.store.sealing import seal, unseal
from rehit.store.shared import KEPT_NOTES, START, Heard, Listen, Place, SharedStore

_log = logging.getLogger("rehit")


class Replicas:
    def __init__(
        self,
        store: SharedStore,
        policy: Policy,
        label: Callable[[str], str],
        lock: threading.Lock,
        copied_rows: Recent[bytes, bytes],
    ) -> None:
        self._store, self._label, self._lock, self._copied_rows = store, label, lock, copied_rows
        # Those that look for other slots learn other templates.
        self._kind = f"notes {FORMAT} {policy.slots} {policy.keep}"
        self._token = secrets.token_bytes(8)
        self._decode = msgspec.msgpack.Decoder(Note).decode
        self._memory = SharedMemory(pings=policy.keep_warm)
        self.planner = SharedPlanner(policy, label, self._memory, self._post)
        self.pings = Pings(policy.keep_warm_budget, self.planner.accounts.sent, label, lock, self._memory, self)
        self._places: Recent[int, Place] = Recent(20_000)
        self._missed_until: Recent[int, float] = Recent(20_000)
        self._taken_over: Recent[int | str, float] = Recent(40_000)
        """When another replica last had a request with this prefix, or of this conversation."""

    def attend(self, job: Job, layouts: Layouts) -> Doing[None]:
        """Catch up before a request is planned, and have its layout told once it is stored."""
        layouts.tell = lambda rows: self._post(job.lane, Note([], rows=dict(rows)))
        yield from layouts.prefetch(partial(self.listen, Lane.of(job), job.now))

    def listen(self, lane: Lane, now: float, keys: Sequence[bytes] = ()) -> Doing[Rows | None]:
        """Take in what others have told of a lane, and load rows on the same trip. None if the store failed."""
        heard: Heard | None = yield Listen(keys, self._channel(lane.key), self._places.get(lane.key) or START)
        with self._lock:
            if heard is None or len(heard.notes) >= KEPT_NOTES:
                self._missed_until.put(lane.key, now)
            for place, sealed in heard.notes if heard else ():
                if place > (self._places.get(lane.key) or START):  # Requests in flight read the same notes.
                    self._places.put(lane.key, place)
                    self._hear(lane, sealed)
        return heard.rows if heard else None

    def is_ours(self, kept: Kept, now: float) -> Doing[bool]:
        """Whether it is sure that no request has come to another replica since the one that this upkeep follows."""
        yield from self.listen(kept.lane, now)
        times = (self._missed_until.get(kept.lane.key), *map(self._taken_over.get, (kept.upkeep.key, kept.owner)))
        return all(time is None or time <= kept.served.time for time in times)

    def tell(self, lane: int, ping: Pinged | None = None) -> None:
        """Post what has changed outside planning. The caller holds the lock."""
        self._post(lane, Note(self._memory.take_events(), ping=ping))

    def _hear(self, lane: Lane, sealed: bytes) -> None:
        if sealed.startswith(author := self._author) or not (data := unseal(self._store.secret, sealed[len(author) :])):
            return
        try:
            note = self._decode(data)
            self.planner.hear(lane, note)
        except Exception as error:  # One bad note must not cost the request in hand its plan.
            _log.error("a replica's note failed with %s", type(error).__name__)
            return
        if note.visit and note.family:
            prefixes = note.prefixes()
            self._taken_over.put_all([note.visit.conversation, *prefixes], note.visit.time)
            self.pings.schedule.take_over(prefixes, note.visit.conversation, note.visit.time)
        for key, row in note.rows.items():
            self._copied_rows.put(key, row)
        if note.ping:
            self.pings.hear(note.ping)

    def _post(self, lane: int, note: Note) -> None:
        self._store.post(self._channel(lane), self._author + seal(self._store.secret, msgspec.msgpack.encode(note)))

    def _channel(self, lane: int) -> bytes:
        return self._label(f"{self._kind} {lane}").encode()

    @property
    def _author(self) -> bytes:
        """A forked worker is a replica of its own."""
        return self._token + os.getpid().to_bytes(4)
