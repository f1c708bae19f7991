"""What the exchanges of one process have in common: the policy, and all that has been learned."""

import threading
from collections.abc import Callable

from msgspec import structs

from rehit.dedup.stateful import KeptPrompts
from rehit.diagnose.diagnoser import Diagnoser
from rehit.digests import label_of
from rehit.engine.coalescing import Flights
from rehit.engine.exchange import Exchange
from rehit.engine.explicit import ExplicitCaches
from rehit.engine.pings import Pings
from rehit.engine.priming import only_warms
from rehit.engine.replicas import Replicas
from rehit.engine.shadow import Shadow
from rehit.plan.memory import Memory
from rehit.plan.planner import Planner
from rehit.policy import Policy
from rehit.providers.rulebook import Rulebook
from rehit.recent import Recent
from rehit.steps import Request
from rehit.store.shared import SharedStore

_COPIED_ROWS = 20_000


class Engine:
    def __init__(
        self, policy: Policy, rulebook: Rulebook, secret: bytes, durable: bool = True, shared: SharedStore | None = None
    ) -> None:
        """`durable` says whether the driver's store outlives the process. `shared` is that store, if shared."""
        self.policy, self.rulebook, self._secret, self._shared = policy, rulebook, secret, shared
        self.lock = threading.Lock()
        self.copied_rows: Recent[bytes, bytes] = Recent(_COPIED_ROWS)
        replicas = None
        if shared and policy.mode != "observe":
            replicas = Replicas(shared, policy, self.label, self.lock, self.copied_rows)
        self.replicas = replicas
        memory = Memory(pings=policy.keep_warm)
        self.planner = replicas.planner if replicas else Planner(policy, self.label, durable=durable, memory=memory)
        self.kept_prompts = KeptPrompts()
        self.explicit_caches = ExplicitCaches(self.label, self.lock)
        self.flights = Flights(self.planner.accounts.sent, self.lock)
        budget, sent = policy.keep_warm_budget, self.planner.accounts.sent
        self.pings = replicas.pings if replicas else Pings(budget, sent, self.label, self.lock, memory)
        self.diagnoser: Diagnoser | None = Diagnoser(self.planner.accounts.sent, only_warms)
        """A driver that keeps no records may set this to None."""
        # Without a store that lasts there is no ledger for its estimates.
        self.shadow = Shadow(self._optimizer) if policy.mode == "observe" and durable else None

    @property
    def secret(self) -> bytes:
        return self._shared.secret if self._shared else self._secret

    def exchange(self, request: Request, clock: Callable[[], float]) -> Exchange:
        return Exchange(self, request, clock)

    def label(self, text: str) -> str:
        return label_of(self.secret, text.encode(errors="replace"))

    def _optimizer(self) -> "Engine":
        """A shadow can neither spend nor wait."""
        policy = structs.replace(self.policy, mode="optimize", holdout=0.0)
        policy = structs.replace(policy, keep_warm=False, coalesce=False, gemini_cache=False)
        shadow = Engine(policy, self.rulebook, self.secret)
        shadow.diagnoser = None
        return shadow
