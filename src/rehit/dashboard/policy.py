"""The page's inline assets, and the Content-Security-Policy that admits them and nothing else."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files


@cache
def asset(name: str) -> str:
    return files("rehit.dashboard").joinpath("assets", name).read_text("utf-8")


def security_policy(live: bool) -> str:
    rules = ["default-src 'none'", f"style-src {_hash('style.css')}", "img-src data:", "base-uri 'none'"]
    if live:
        return "; ".join([*rules, f"script-src {_hash('live.js')}", "connect-src 'self'", "form-action 'self'"])
    return "; ".join([*rules, "form-action 'none'"])


def _hash(name: str) -> str:
    return f"'sha256-{b64encode(sha256(asset(name).encode()).digest()).decode()}'"
