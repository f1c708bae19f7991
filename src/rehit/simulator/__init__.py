"""A stand-in for the providers: their caches, their refusals and their replies, with no model behind them."""

from rehit.simulator.provider import SimulatedResponse, Simulator
from rehit.simulator.script import Answer, Script, ToolCall
from rehit.simulator.server import serving, serving_in_thread
from rehit.simulator.unreliable import UnreliableCache

__all__ = [
    "Answer",
    "Script",
    "SimulatedResponse",
    "Simulator",
    "ToolCall",
    "UnreliableCache",
    "serving",
    "serving_in_thread",
]
