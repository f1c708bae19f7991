"""The engine and what it keeps: layouts, prices and the ledger."""

import asyncio
import sys
import time
from collections.abc import Callable, Sequence

from rehit.config import Config
from rehit.dedup.gateway import Holder
from rehit.engine import Engine
from rehit.engine.spending import Spend
from rehit.prompt import Record
from rehit.providers import prices
from rehit.providers.rulebook import Rulebook
from rehit.proxy.capture import Capture
from rehit.proxy.logs import log, log_exchange, log_fault
from rehit.proxy.observing import warn_of_layouts
from rehit.proxy.sampling import Sampler
from rehit.steps import Load, Save, StoreError
from rehit.store.ledger import Ledger
from rehit.store.opening import ClosableStore, open_folder, open_memory, open_shared

_SWITCH_WHILE_LOADING = 0.0002


class Books:
    def __init__(self, config: Config) -> None:
        rulebook = Rulebook(config.rules)
        self.capture = Capture(config.capture) if config.capture else None
        if config.policy.mode == "observe":
            warn_of_layouts(config)
        shared = self._shared = open_shared(config.store, config.store_secret) if config.store else None
        self._store: ClosableStore
        try:
            self._store, secret = (shared, shared.secret) if shared else open_folder(config.data_dir)
        except StoreError as error:
            log.warning("%s. Traffic is relayed, but layouts will not outlive this process", error)
            self._store, secret = open_memory()
        self.engine = Engine(config.policy, rulebook, secret, durable=self._store.durable, shared=shared)
        self._ledger = Ledger(config.data_dir, config.retention_days)
        self.listeners: list[Callable[[Record], None]] = [self._ledger.add]
        self.clock: Callable[[], float] = time.time
        self.holder = Holder()
        self.sampler = Sampler(config.verify_every, self.record)
        self._priced = False
        self._unsettled: list[tuple[Callable[[], Record], str, Sequence[Spend]]] = []

    async def run(self, step: Load | Save) -> dict[bytes, bytes] | None:
        if self._shared or (isinstance(step, Save) and step.sync):
            return await asyncio.to_thread(step.run, self._store)
        return step.run(self._store)

    async def load_prices(self) -> None:
        # Each system call of the event loop hands the interpreter to the importing thread for one switch interval.
        usual = sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_WHILE_LOADING)
        try:
            await asyncio.to_thread(prices.preload)
        finally:
            if usual > _SWITCH_WHILE_LOADING:  # Otherwise another proxy in this process is loading, and restores it.
                sys.setswitchinterval(usual)
            self._priced = True
            self._settle_waiting()

    def settle_soon(self, settle: Callable[[], Record], ending: str, spends: Sequence[Spend] = ()) -> None:
        """Wait for the loop to flush the last byte and, just after start-up, for the prices."""
        self._unsettled.append((settle, ending, spends))
        if self._priced:
            asyncio.get_running_loop().call_soon(self._settle_waiting)

    def close(self) -> None:
        self._settle_waiting()
        if self.capture:
            self.capture.close()
        self._ledger.close()
        self._store.close()

    def record(self, record: Record) -> None:
        for listener in self.listeners:
            listener(record)

    def _settle_waiting(self) -> None:
        waiting, self._unsettled = self._unsettled, []
        for settle, ending, spends in waiting:
            try:
                record = settle()
            except Exception as error:  # One lost row must not cost the others.
                log_fault("recording a request", error)
            else:
                self.record(record)
                for spend in spends:
                    self.record(spend.record(record))
                log_exchange(record, ending)
