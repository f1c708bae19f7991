import time

from rehit.prompt import Record, Usage
from rehit.store.ledger import Ledger


def record(**fields):
    defaults = {
        "time": time.time(),
        "duration": 0.5,
        "upstream": "anthropic",
        "profile": "anthropic",
        "wire": "anthropic",
        "model": "claude-sonnet-4-6",
        "scope": "s",
        "family": "f",
        "conversation": "c",
        "status": 200,
        "usage": Usage(input_tokens=1000, cache_read_tokens=800, cache_write_tokens=100, output_tokens=50),
        "cost": 0.5,
        "input_cost": 0.25,
        "direct_input_cost": 1.0,
        "changes": ("marked",),
        "restraint": "",
    }
    return Record(**defaults | fields)


def write_ledger(folder, *records):
    ledger = Ledger(folder, None)
    for one in records:
        ledger.add(one)
    ledger.close()
