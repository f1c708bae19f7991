from dataclasses import replace

import pytest

from benchmarks.apps.app import traffic
from benchmarks.apps.catalogue import GEMINI_CHAT, MENDABLE, UNMENDABLE
from rehit.demo.render import render
from rehit.demo.sample import Said
from rehit.simulator import Simulator
from rehit.simulator.accounts import NATIVE_UPSTREAMS
from rehit.steps import Request

MODELS = {
    "anthropic": "claude-sonnet-4-6",
    "chat": "gpt-5.6-terra",
    "responses": "gpt-5.6-terra",
    "gemini": "gemini-2.5-flash",
}


@pytest.fixture(params=[*MENDABLE, GEMINI_CHAT, *UNMENDABLE], ids=lambda app: app.name)
def app(request):
    return replace(request.param, sessions=2)


def characters(sample):
    said = (text for turn in sample.turns if isinstance(turn, Said) for text in turn.texts)
    text = "".join([*sample.system, *said, sample.late]).replace("<context>", "").replace("</context>", "")
    return sorted("".join(text.split()))


def test_twin_says_the_same_at_the_same_times(app):
    for careless, twin in zip(traffic(app), traffic(app, twin=True), strict=True):
        assert (careless.time, characters(careless)) == (twin.time, characters(twin))


def test_twin_has_one_system_prompt_and_one_list_of_tools(app):
    assert len({repr((sample.system, sample.tools)) for sample in traffic(app, twin=True)}) == 1


@pytest.mark.parametrize("wire", MODELS)
def test_provider_accepts_the_app_and_its_twin(app, wire):
    for sample in traffic(app)[-2:] + traffic(app, twin=True)[-2:]:
        path, body = render(sample, wire, MODELS[wire])
        response = Simulator().respond(Request(NATIVE_UPSTREAMS[wire], wire, path, {}, body), sample.time)
        assert response.status == 200, response.body
