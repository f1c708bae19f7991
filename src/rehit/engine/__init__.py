"""One exchange with a provider, free of I/O. The proxy, the SDK wrapper and replay each drive these same steps."""

from rehit.engine.exchange import Engine, Exchange, Steps

__all__ = ["Engine", "Exchange", "Steps"]
