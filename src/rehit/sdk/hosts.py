"""Which provider a host is."""

import re
from functools import lru_cache

from rehit.policy import Profile, Upstream

_SINGLE_HOSTS: dict[str, Profile] = {
    "api.anthropic.com": "anthropic",
    "api.openai.com": "openai",
    "generativelanguage.googleapis.com": "gemini",
    "openrouter.ai": "openrouter",
    "api.deepseek.com": "deepseek",
}
_FAMILIES: dict[str, Profile] = {
    r"[a-z]+\.api\.openai\.com": "openai",
    r"aws-external-anthropic\.[\w-]+\.api\.aws": "anthropic",
    r"([\w-]+-)?aiplatform(\.mtls|\.[a-z]+\.rep)?\.googleapis\.com": "vertex",
    r"bedrock-(runtime|mantle)(-fips)?\.[\w-]+\.(amazonaws\.com|api\.aws)": "bedrock",
    r"[\w-]+\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us)": "azure",
}


def upstream_at(host: str, port: int | None, profile: Profile | None, aliases: dict[str, str]) -> Upstream:
    """Hosts share no cache, so each has a name of its own: for a public API, the one that the proxy gives it."""
    profile = profile or _profile_of(host)
    name = _SINGLE_HOSTS.get(host) or (f"{host}:{port}" if port else host)
    # Google's access tokens change every hour, and its caches belong to the project.
    scope = "project" if profile == "vertex" else "credential"
    return Upstream(name=name, profile=profile, aliases=aliases, scope=scope)


@lru_cache(256)
def _profile_of(host: str) -> Profile:
    matches = (profile for pattern, profile in _FAMILIES.items() if re.fullmatch(pattern, host))
    return _SINGLE_HOSTS.get(host) or next(matches, "generic")
