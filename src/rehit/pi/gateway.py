"""The gateway that the extension starts: one upstream, a free loopback port, and the lifetime of Pi's process."""

import asyncio
import os
import sys
from typing import get_args
from urllib.parse import urlsplit

from msgspec.structs import replace

from rehit.config import Config
from rehit.policy import Profile, Upstream
from rehit.proxy import running
from rehit.sdk.hosts import upstream_at

_PROVIDERS: dict[str, Profile] = {
    **{profile: profile for profile in get_args(Profile)},
    "google": "gemini",
    "google-vertex": "vertex",
    "azure-openai-responses": "azure",
    "llama.cpp": "llamacpp",
}
_DRAIN_SECONDS = 2


def upstream_for(config: Config, origin: str, provider: str) -> Upstream:
    """An upstream that is configured for this origin comes first, then a known host, then Pi's name for it."""
    parts = urlsplit(origin)
    for upstream in config.upstreams:
        if urlsplit(upstream.url)[:2] == parts[:2]:
            return replace(upstream, url=origin)
    known = upstream_at(parts.hostname or "", parts.port, None, {})
    profile = _PROVIDERS.get(provider, "generic") if known.profile == "generic" else known.profile
    return replace(known, name=profile, profile=profile, url=origin)


def serve_pi(config: Config, origin: str, provider: str) -> None:
    upstream = upstream_for(config, origin, provider)
    private = replace(config, host="127.0.0.1", port=0, client_token="", tls_cert=None, drain_seconds=_DRAIN_SECONDS)
    asyncio.run(_serve(replace(private, upstreams=(upstream,))))


async def _serve(config: Config) -> None:
    async with running(config) as url:
        print(f"{url}/{config.upstreams[0].name}", flush=True)
        await asyncio.to_thread(os.read, sys.stdin.fileno(), 1)  # The pipe closes with Pi, however Pi ends.
