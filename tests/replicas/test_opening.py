"""The Redis client where no server answers. e2e/test_replicas.py has a real one."""

import socket
import sys
from contextlib import closing

import anthropic
import pytest
from wrapping import REPLY, claude_fields

import rehit
from rehit.config import load_config
from rehit.errors import UserError
from rehit.simulator import serving_in_thread
from rehit.steps import StoreError
from rehit.store.breaker import Breaker
from rehit.store.opening import open_shared

PASSWORD = "hunter2"


@pytest.fixture(params=["cannot be reached", "does not answer in time"])
def silent(request):
    """The URL of a port of our own that refuses connections or never answers, and the fault to expect."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        if request.param == "does not answer in time":
            held.listen()
        yield f"redis://:{PASSWORD}@127.0.0.1:{held.getsockname()[1]}", request.param


def test_silent_server_is_named_once_and_without_its_password(silent, caplog):
    url, fault = silent
    with closing(open_shared(url)) as store:
        store.post(b"channel", b"note")
        for _ in range(3):
            with pytest.raises(StoreError, match=fault):
                store.load([b"key"])

    assert len(caplog.records) == 1
    assert fault in caplog.text and PASSWORD not in caplog.text


def test_wrapped_client_gets_its_answer_from_behind_a_silent_server(silent, tmp_path, monkeypatch):
    monkeypatch.setenv("REHIT_DATA_DIR", str(tmp_path))
    with serving_in_thread() as provider:
        client = rehit.wrap(anthropic.Anthropic(base_url=provider, api_key="k"), profile="anthropic", store=silent[0])
        with closing(client._client.hook.books.store):
            assert client.messages.create(**claude_fields()).content[0].text == REPLY


@pytest.mark.parametrize(
    "url",
    [
        f"http://:{PASSWORD}@127.0.0.1",
        f"redis://:{PASSWORD}/x@127.0.0.1",
        f"redis://:{PASSWORD} @127.0.0.1",
        f"redis://:{PASSWORD}@127.0.0.1:99999",
        f"redis://:{PASSWORD}@127.0.0.1?colour=red",
        f"redis://:{PASSWORD}@127.0.0.1?socket_timeout=soon",
        f"redis://:{PASSWORD}@127.0.0.1?ssl_ca_certs=ca.pem",
    ],
)
def test_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(UserError, match="store: ") as raised:
        open_shared(load_config(None, {"store": url}).store)

    assert PASSWORD not in str(raised.value)
    assert raised.value.__suppress_context__


def test_missing_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "redis", None)
    monkeypatch.delitem(sys.modules, "rehit.store.redis", raising=False)

    with pytest.raises(UserError, match=r"rehit\[redis\]"):
        open_shared("redis://127.0.0.1")


def test_only_a_run_of_slow_calls_opens_the_breaker_and_only_a_quick_probe_closes_it():
    breaker = Breaker()
    for seconds in (*[0.2] * 4, 0.001, *[0.2] * 4):
        breaker.note_call(seconds)
    assert not breaker.fault
    breaker.note_call(0.2)
    breaker.note_probe(0.2)
    assert breaker.fault == "is too slow"
    breaker.note_probe(0.001)
    assert not breaker.fault
