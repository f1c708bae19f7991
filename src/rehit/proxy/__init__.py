"""The HTTP proxy: a driver that runs the engine between a caller and its upstream."""

from rehit.proxy.server import running

__all__ = ["running"]
