"""Finds the layout that a request's conversation depends on, and stores the one that it leaves with."""

from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any, TypeVar

from rehit.plan.job import Job
from rehit.plan.layout import UNTOUCHED, Layout
from rehit.plan.signed import Earlier, LayoutKeys, may_be_signed
from rehit.recent import Recent
from rehit.steps import Load, Save, Step

T = TypeVar("T")
Doing = Generator[Step, Any, T]
Rows = Mapping[bytes, bytes]


class Layouts:
    """One request's dealings with the store. `copies` holds recent rows, for when the store fails or loses them."""

    def __init__(self, secret: bytes, job: Job, copies: Recent[bytes, bytes]) -> None:
        self._secret, self._job, self._copies = secret, job, copies
        self._keys: LayoutKeys | None = None
        self._prefetched: tuple[Sequence[bytes], Rows | None] = (), None
        self.earlier = Earlier(store_failed=may_be_signed(job.prompt, job.rules))
        """Until `find` has ended, nothing is known."""
        self.tell: Callable[[Rows], None] = lambda rows: None
        """Is given the rows with which a conversation takes on another layout."""

    def prefetch(self, load: Callable[[Sequence[bytes]], Doing[Rows | None]]) -> Doing[None]:
        """Use a trip to the store that is made anyway for the rows that `find` will want first."""
        job = self._job
        wanted = LayoutKeys(self._secret, job).near() if may_be_signed(job.prompt, job.rules) else []
        self._prefetched = wanted, (yield from load(wanted))

    def find(self) -> Doing[None]:
        job = self._job
        if not may_be_signed(job.prompt, job.rules):
            return
        keys = self._keys = LayoutKeys(self._secret, job)
        earlier = yield from self._look_up(keys, keys.near())
        if job.prompt.signed and earlier.layout is None:
            earlier = yield from self._look_up(keys, keys.far())
        self.earlier = earlier

    def claim(self, layout: Layout, *, may_adopt: bool) -> Doing[Layout | None]:
        """Store a layout before its request leaves, and return the one to send.

        That is another if an identical request got there first, and None if this one could not be stored.
        """
        job, earlier = self._job, self.earlier
        if self._keys is None or (earlier.store_failed and job.prompt.signed):
            return layout  # A guess must not be recorded as if it were known.
        keys, row = self._keys.own(), layout.encode()
        is_new = layout not in (UNTOUCHED, earlier.layout)
        stored = yield Save(dict.fromkeys(keys, row), sync=is_new and job.rules.binds_reasoning)
        if stored is None:
            is_withheld = is_new and not layout.share
            self._copy({key: self._copies.get(key) or (UNTOUCHED.encode() if is_withheld else row) for key in keys})
            return None if is_withheld else layout
        self._copy(stored)
        if layout != (earlier.layout or UNTOUCHED):
            self.tell(stored)
        if stored[keys[0]] != row and may_adopt:
            self.earlier = self._keys.find({keys[0]: stored[keys[0]]})
            return self.earlier.layout
        is_hidden = stored[keys[-1]] != row and layout != UNTOUCHED and job.rules.binds_reasoning
        if is_hidden and (is_new or not job.prompt.signed):
            return layout if (yield from self._keep_spare(self._keys, row)) else None
        return layout

    def record(self, layout: Layout) -> Doing[None]:
        """Store a layout that follows from the request alone, and so goes out whatever the store holds or does."""
        yield from self.claim(layout, may_adopt=False)
        if self.earlier.is_same_request and self.earlier.layout != layout:
            yield from self.correct(layout)

    def correct(self, layout: Layout) -> Doing[None]:
        """The upstream took this layout and not the one claimed, which stays on record for whoever else has it."""
        if self._keys is not None:
            rows = {self._keys.own()[0]: layout.encode()}
            self._copy(rows)
            self.tell(rows)
            yield Save(rows, replace=True, sync=self._job.rules.binds_reasoning)

    def rivals(self) -> Doing[list[Layout]]:
        """Return the layouts of all conversations that began like this one, likeliest first."""
        if self._keys is None:
            return []
        keys = self._keys.far() + self._keys.all_spares()
        return self._keys.layouts_in(self._with_copies(keys, (yield Load(keys))))

    def _look_up(self, keys: LayoutKeys, wanted: Sequence[bytes]) -> Doing[Earlier]:
        stored = self._prefetched[1] if self._prefetched[0] == wanted else (yield Load(wanted))
        # A conversation that is not signed yet may rely only on what is durable.
        earlier = keys.find(self._with_copies(wanted, stored) if self._job.prompt.signed else stored or {})
        return Earlier(store_failed=True) if stored is None and earlier.layout is None else earlier

    def _keep_spare(self, keys: LayoutKeys, row: bytes) -> Doing[bool]:
        """Another scope opened the same way with another layout. A new token must still be able to find this one."""
        spares = keys.own_spares()
        stored = yield Load(spares)
        if stored is None:
            return False
        for key in sorted(spares, key=lambda key: stored.get(key) != row):
            if stored.get(key, row) == row:
                held = yield Save({key: row}, sync=key not in stored)
                if held is None or held[key] == row:
                    self._copy(held or {})
                    return held is not None
        return False

    def _with_copies(self, keys: Sequence[bytes], stored: Rows | None) -> Rows:
        return {key: row for key in keys if (row := (stored or {}).get(key) or self._copies.get(key))}

    def _copy(self, rows: Rows) -> None:
        for key, row in rows.items():
            self._copies.put(key, row)
