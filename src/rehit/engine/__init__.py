"""One exchange with a provider, free of I/O. The proxy, the SDK wrapper and replay each drive these same steps."""

from rehit.engine.core import Engine
from rehit.engine.exchange import Exchange, Steps

__all__ = ["Engine", "Exchange", "Steps"]
