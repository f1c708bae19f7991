"""One warm-up, for the command and the Python call."""

import time
from collections.abc import Mapping, Sequence
from functools import partial

from rehit.caller import api_headers, key_header, send
from rehit.config import Config, check_url
from rehit.engine import warming
from rehit.engine.warming import Order, Sample, Warmed
from rehit.errors import UserError
from rehit.prompt import Record
from rehit.proxy.routing import origin_of
from rehit.sdk.books import books_for
from rehit.steps import Ask, Reply, Request, drive, no_send
from rehit.warming.remote import find_proxy, warm_through
from rehit.warming.samples import Source, addressed, alike, read_samples


class Warmer:
    """Its engine is the one that wrapped clients with the same settings have, so it knows what they have learned."""

    def __init__(
        self,
        sources: Sequence[Source],
        config: Config,
        *,
        proxy: str | None = None,
        model: str | None = None,
        key_variable: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        if proxy:
            _check_proxy(proxy)
        self._config, self._key_variable = config, key_variable
        self._headers = {name.lower(): value for name, value in (headers or {}).items()}
        self._books = books = books_for(config, config.store or config.data_dir.absolute())
        self.samples = read_samples(sources, config.upstreams, books.engine.rulebook, time.time(), model)
        self.proxy = proxy or find_proxy(books.engine, books.store, self.samples[-1].request.upstream, config)

    def run(self, order: Order) -> Warmed:
        samples = alike(self.samples, self._headers_for(self.samples[-1].request, order))
        return warm_through(self.proxy, samples, order, self._config) if self.proxy else self._directly(samples, order)

    def _directly(self, samples: Sequence[Sample], order: Order) -> Warmed:
        books, samples = self._books, addressed(samples)
        records: list[Record] = []
        steps = warming.warm(books.engine, samples, order, time.time(), records)
        warmed = drive(steps, books.store, no_send, partial(self._ask, samples[-1].request))
        if books.ledger:
            for record in records:
                books.ledger.add(record)
        return warmed

    def _headers_for(self, request: Request, order: Order) -> dict[str, str]:
        headers = api_headers(request.wire, request.headers)
        try:
            headers |= key_header(request.upstream.profile, request.wire, self._key_variable)
        except UserError:
            if not order.dry_run:
                raise
        return headers | self._headers

    def _ask(self, request: Request, step: Ask) -> Reply:
        url = origin_of(request.upstream) + step.target(request.query)
        response = send(url, request.headers, step.body, ca_bundle=self._config.ca_bundle)
        return Reply(response.status, response.body)


def _check_proxy(url: str) -> None:
    try:
        check_url(url)
    except (UserError, ValueError):
        raise UserError("the proxy: expected its base URL, such as http://127.0.0.1:8787") from None
