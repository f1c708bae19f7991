"""What the examples share: the choice between the simulated provider and the real one, and the figures."""

import argparse
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import rehit
from rehit.simulator import Script, Simulator, serving_in_thread


class Provider(NamedTuple):
    """None leaves each setting to its default: the real API, the usual key variable, and rehit's data folder."""

    url: str | None = None
    key: str | None = None
    store: str | None = None

    def print_figures(self, client: object) -> None:
        stats = rehit.stats(client)
        source = "Simulated" if self.url else "From the provider's usage"
        saving = f"rehit saved ${stats.saved:.4f}" if stats.saved else "no further saving over the prompts as written"
        money = "cost unknown" if stats.cost is None else f"cost ${stats.cost:.4f}, {saving}"
        print(f"\n{source}: {stats.requests} requests, hit rate {stats.hit_rate or 0:.0%}, {money}")


@contextmanager
def chosen_provider(script: Script, key_variable: str) -> Iterator[Provider]:
    """`script` plays the model when the provider is simulated."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--real", action="store_true", help=f"call the real provider, billed to {key_variable}")
    if parser.parse_args().real:
        if not os.environ.get(key_variable):
            parser.error(f"--real needs {key_variable}")
        yield Provider()
        return
    os.environ["no_proxy"] = "127.0.0.1"
    with serving_in_thread(Simulator(script=script)) as url:
        yield Provider(url, "simulated", "memory")
