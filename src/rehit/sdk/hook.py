"""What one call of `wrap` puts into a client: its options and its figures."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from rehit.engine.spending import Spend
from rehit.policy import Upstream
from rehit.prompt import Record
from rehit.sdk.figures import Stats, stats_of
from rehit.sdk.finalisers import holding
from rehit.sdk.hosts import upstream_at
from rehit.sdk.options import Options

_log = logging.getLogger("rehit")


class Hook:
    def __init__(self, options: Options, keywords: Mapping[str, Any]) -> None:
        self.options, self.books, self.keywords = options, options.books, keywords
        self.stats = Stats()

    def upstream(self, url: Any) -> Upstream:
        options = self.options
        upstream = upstream_at(url.host, url.port, options.profile, options.aliases)
        if upstream.profile == "generic" and not (options.profile or options.dedup):
            warn_once_of(url.host)
        return upstream

    def record(self, settle: Callable[[], Record], spends: Sequence[Spend] = ()) -> None:
        """Nothing that fails here may cost the caller a response that has been paid for."""
        try:
            with holding():
                record = settle()
                for each in (record, *(spend.record(record) for spend in spends)):
                    with self.books.engine.lock:
                        self.stats += stats_of(each)
                    if self.books.ledger:
                        self.books.ledger.add(each)
        except Exception as error:
            _log.warning("failed while recording a request: %s", type(error).__name__)  # Its text may quote a prompt.
            return
        try:
            if self.options.on_usage:
                self.options.on_usage(record)
        except Exception:
            _log.exception("on_usage failed")


@lru_cache(256)
def warn_once_of(host: str) -> None:
    _log.warning(
        "rehit does not know the host %s, so it places no cache markers and has no prices. Pass profile= to wrap(),"
        ' or profile="generic" to accept this',
        host,
    )
