import pytest

from rehit.config import Config
from rehit.policy import Upstream
from rehit.proxy.routing import NoRouteError, Router


def router(*profiles):
    return Router([Upstream(name=profile, profile=profile, url="http://host") for profile in profiles])


@pytest.mark.parametrize(
    ("path", "url"),
    [
        ("/v1/messages", "https://api.anthropic.com/v1/messages"),
        ("/v1/messages/count_tokens", "https://api.anthropic.com/v1/messages/count_tokens"),
        ("/v1/chat/completions", "https://api.openai.com/v1/chat/completions"),
        ("/v1/responses/resp_1", "https://api.openai.com/v1/responses/resp_1"),
        ("/v1beta/cachedContents", "https://generativelanguage.googleapis.com/v1beta/cachedContents"),
        ("/v1/models/g:countTokens", "https://generativelanguage.googleapis.com/v1/models/g:countTokens"),
        ("/upload/v1beta/files", "https://generativelanguage.googleapis.com/upload/v1beta/files"),
        ("/openai/v1/models", "https://api.openai.com/v1/models"),
        ("/anthropic", "https://api.anthropic.com/"),
    ],
)
def test_path_goes_to_the_public_api_that_speaks_it(path, url):
    route = Router(Config().upstreams).route(path)
    assert route.origin + route.path == url


@pytest.mark.parametrize(
    ("profiles", "path"),
    [
        (("anthropic", "openai"), "/v1/models"),
        (("anthropic", "openai"), "/unheard-of"),
        (("openai", "deepseek"), "/v1/chat/completions"),
        (("openai", "gemini"), "/v1/messages"),
        (("openai", "gemini"), "/v1/models/ft:gpt-4o:acme"),
        (("anthropic",), "/v1/chat/completions"),
        (("anthropic",), "/anthropic/%2E./admin"),
        (("anthropic",), "http://elsewhere.test/v1/messages"),
    ],
)
def test_doubtful_path_goes_nowhere_and_the_mounts_are_listed(profiles, path):
    with pytest.raises(NoRouteError, match=", ".join(f"/{name}/" for name in profiles)):
        router(*profiles).route(path)


@pytest.mark.parametrize(
    ("profiles", "path", "chosen"),
    [
        (("anthropic",), "/v1/models", "anthropic"),
        (("anthropic",), "/unheard-of", "anthropic"),
        (("llamacpp",), "/v1/messages", "llamacpp"),
        (("anthropic", "ollama"), "/v1/messages", "anthropic"),
        (("anthropic", "ollama"), "/api/tags", "ollama"),
        (("gemini", "vertex"), "/v1beta1/projects/p/locations/l/publishers/google/models/g:generateContent", "vertex"),
        (("anthropic", "azure"), "/openai/deployments/d/chat/completions", "azure"),
    ],
)
def test_bare_path_goes_to_its_native_upstream_or_the_only_one(profiles, path, chosen):
    assert router(*profiles).route(path).upstream.name == chosen


@pytest.mark.parametrize(
    ("base", "path", "sent"),
    [
        ("", "/v1/responses", "/v1/responses"),
        ("/v1", "/v1/responses", "/v1/responses"),
        ("/v1/", "/responses", "/v1/responses"),
        ("/api/v1", "/x/v1/responses", "/api/v1/responses"),
        ("/api/v1", "/x/api/v1/responses", "/api/v1/responses"),
        ("/team", "/v1/responses", "/team/v1/responses"),
        ("/v1beta", "/upload/v1beta/files", "/upload/v1beta/files"),
        ("/v1", "/api/tags", "/api/tags"),
    ],
)
def test_api_version_goes_out_once(base, path, sent):
    assert Router([Upstream(name="x", profile="ollama", url=f"http://host{base}")]).route(path).path == sent
