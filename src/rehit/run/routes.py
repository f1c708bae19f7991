"""Stands the proxy in for a base URL. What is sent to the stand-in goes to that URL's host and no other."""

from collections.abc import Callable, Sequence
from urllib.parse import urlsplit

from msgspec.structs import replace

from rehit.config import PUBLIC_URLS, check_url
from rehit.errors import UserError
from rehit.policy import Profile, Upstream
from rehit.proxy.routing import speakers_of
from rehit.sdk.hosts import upstream_at

_PUBLIC_PROFILES = {url: profile for profile, url in PUBLIC_URLS.items()}


class Routes:
    def __init__(self, proxy_url: str, configured: Sequence[Upstream], mount: Callable[[str, Upstream], None]) -> None:
        self._proxy_url, self._configured, self._mount = proxy_url, configured, mount
        self._mounted: dict[str, Upstream] = {}
        self.lookup_url = ""
        """Where a hook inside the client asks for the stand-in of an origin."""

    def stand_in(self, url: str) -> str:
        """Raises `UserError` for a URL that the proxy cannot take."""
        try:
            check_url(url)
        except ValueError:
            raise UserError("it is not a valid URL") from None
        origin = _origin_of(url)
        upstream = self._in_place_of(origin) or replace(self._described(url), url=origin)
        return self._url_of(upstream) + urlsplit(url).path.rstrip("/")

    def for_sdk(self, profile: Profile, path: str) -> str:
        """Return the stand-in for an SDK that has no base URL, and that calls `path`.

        The one configured upstream that speaks that path takes the public API's place, as it does in `rehit serve`.
        """
        speakers = [each for each in self._configured if each.profile in (speakers_of(path) or ())]
        public = Upstream(name=profile, profile=profile, url=PUBLIC_URLS[profile])
        upstream = speakers[0] if len(speakers) == 1 else self._in_place_of(public.url) or public
        if profile == "anthropic" and not upstream.url.endswith("/v1"):
            # SDKs disagree on whether this variable ends in /v1. A mount that knows the version takes both.
            upstream = replace(upstream, url=f"{upstream.url}/v1")
        return self._url_of(upstream) + ("/v1" if profile == "openai" else "")

    def _in_place_of(self, origin: str) -> Upstream | None:
        """`--upstream anthropic=URL` says where Anthropic's API is. Another profile's host never gets its keys."""
        profile = _PUBLIC_PROFILES.get(origin)
        same = [each for each in self._configured if each.profile == profile]
        if any(each.url == origin for each in same):
            return None
        return same[0] if len(same) == 1 else next((each for each in same if each.name == profile), None)

    def _described(self, url: str) -> Upstream:
        at_origin = [each for each in self._configured if _origin_of(each.url) == _origin_of(url)]
        if at_origin:
            return max(at_origin, key=lambda each: len(each.url) if url.startswith(each.url) else 0)
        parts = urlsplit(url)
        known = upstream_at(parts.hostname or "", parts.port, None, {})
        return replace(known, name=known.name.replace(":", "-"))

    def _url_of(self, upstream: Upstream) -> str:
        """The mount is named apart where it must be. The upstream keeps its name, on which scopes depend."""
        mount = upstream.name
        while self._mounted.setdefault(mount, upstream) != upstream:
            mount += "_"
        self._mount(mount, upstream)
        return f"{self._proxy_url}/{mount}"


def _origin_of(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}".lower()
