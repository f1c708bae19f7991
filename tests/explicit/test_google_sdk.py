"""The real google-genai SDK, against the simulator over HTTP."""

import asyncio

import pytest
from google import genai
from google.genai import errors
from google.oauth2.credentials import Credentials
from msgspec import structs
from proxy_rig import config_for

import rehit
from rehit.policy import Policy
from rehit.proxy import running
from rehit.report.summary import summarise
from rehit.simulator import Simulator, UnreliableCache, serving_in_thread

MODEL = "gemini-3.8-flash"
PERSONA = "\n".join(f"Shelf {number} holds the books that were bought in week {number}." for number in range(600))
ASKING = {"model": MODEL, "contents": "Where is it?", "config": {"system_instruction": PERSONA}}
EXPECTED = [False, False, True, True]


@pytest.fixture
def provider():
    simulator = Simulator(cache=UnreliableCache(0.0))
    with serving_in_thread(simulator) as simulator.url:
        yield simulator


def client_at(url, profile="gemini"):
    if profile == "gemini":
        return genai.Client(api_key="dummy", http_options={"base_url": url})
    cloud = {"project": "p", "location": "global", "credentials": Credentials("dummy")}
    return genai.Client(vertexai=True, **cloud, http_options={"base_url": url})


def is_cached(response):
    return bool(response.usage_metadata.cached_content_token_count)


def converse(client):
    """Four streams, then one more after the object has been deleted behind rehit's back."""
    cached = [is_cached(list(client.models.generate_content_stream(**ASKING))[-1]) for _ in range(4)]
    (stored,) = client.caches.list()
    client.caches.delete(name=stored.name)
    assert "simulated" in "".join(chunk.text for chunk in client.models.generate_content_stream(**ASKING))
    return cached


@pytest.mark.parametrize("profile", ["gemini", "vertex"])
def test_the_wrapper_caches_survives_deletion_and_counts_storage(provider, profile):
    client = rehit.wrap(client_at(provider.url, profile), profile=profile, gemini_cache=True, store="memory")
    assert converse(client) == EXPECTED
    stats = rehit.stats(client)
    assert (stats.requests, stats.own_cost) == (5, pytest.approx(provider.cached_contents.cost))


async def test_the_async_wrapper_creates_one_object_for_concurrent_requests(provider, tmp_path):
    client = rehit.wrap(client_at(provider.url), profile="gemini", gemini_cache=True, store=tmp_path)
    for _ in range(2):
        await client.aio.models.generate_content(**ASKING)
    burst = await asyncio.gather(*(client.aio.models.generate_content(**ASKING) for _ in range(6)))
    assert any(map(is_cached, burst))
    assert len(list(client.caches.list())) == 1


@pytest.mark.parametrize("profile", ["gemini", "vertex"])
async def test_the_proxy_caches_survives_deletion_and_reports_storage(provider, profile, tmp_path):
    config = structs.replace(config_for(provider.url, tmp_path, profile), policy=Policy(gemini_cache=True))
    async with running(config) as url:
        assert await asyncio.to_thread(converse, client_at(url, profile)) == EXPECTED
    report = summarise(tmp_path)
    assert (report.requests, report.own_cost) == (5, pytest.approx(provider.cached_contents.cost))


def test_the_simulator_refuses_what_gemini_refuses(provider):
    client = client_at(provider.url)
    name = client.caches.create(model=MODEL, config={"system_instruction": PERSONA, "ttl": "60s"}).name
    refused = {
        "too small": lambda: client.caches.create(model=MODEL, config={"system_instruction": "Be brief."}),
        "not supported": lambda: client.caches.create(model="gemini-4-argon", config={"system_instruction": PERSONA}),
        "can not be used": lambda: client.models.generate_content(
            model=MODEL, contents="Hi", config={"cached_content": name, "system_instruction": "Be brief."}
        ),
        "the same": lambda: client.models.generate_content(
            model="gemini-2.5-flash", contents="Hi", config={"cached_content": name}
        ),
    }
    for message, call in refused.items():
        with pytest.raises(errors.ClientError, match=f"400.*{message}"):
            call()
