import json

import pytest
from msgspec import structs

from rehit.engine import Engine
from rehit.policy import Policy, Upstream
from rehit.providers.rulebook import Rulebook
from rehit.replay import replay
from rehit.replay.entry import Entry
from rehit.simulator import Simulator, UnreliableCache
from rehit.steps import Ask, Reply, Request, Send
from rehit.store.memory import MemoryStore

NOW = 1_798_900_000
ON = Policy(gemini_cache=True)
PERSONA = "\n".join(f"Shelf {number} holds the books that were bought in week {number}." for number in range(600))
TOOLS = [{"functionDeclarations": [{"name": "find", "description": "Finds a book."}]}]
API = "/v1beta/models/gemini-3.8-flash:generateContent"
VERTEX = "/v1beta1/projects/p/locations/global/publishers/google/models/gemini-3.8-flash:generateContent"


def body_of(question="Where is it?", system=PERSONA, **more):
    contents = [{"role": "user", "parts": [{"text": question}]}]
    return json.dumps(
        {"systemInstruction": {"parts": [{"text": system}]}, "tools": TOOLS, "contents": contents, **more}
    )


class App:
    def __init__(self, implicit_hits=0.0, policy=ON, path=API, profile="gemini"):
        self.provider = Simulator(cache=UnreliableCache(implicit_hits))
        self.policy, self.path, self.upstream = policy, path, Upstream(name=profile, profile=profile)
        self.now, self.asked, self.sent, self.spent, self.refuse = NOW, [], [], 0.0, lambda method: None
        self.restart()

    def restart(self):
        self.engine = Engine(self.policy, Rulebook(), b"s" * 32)

    def request(self, key="one", **parts):
        body = body_of(f"Question at {self.now}?", **parts).encode()
        return Request(self.upstream, "gemini", self.path, {"x-goog-api-key": key}, body)

    def send(self, gap=20, **parts):
        self.now += gap
        request, responses = self.request(**parts), []

        def send(body):
            self.sent.append(json.loads(body or request.body))
            if refusal := self.refuse("SEND"):
                return refusal
            responses.append(self.provider.respond(structs.replace(request, body=body or request.body), self.now))
            return Reply(responses[-1].status, responses[-1].body)

        def ask(step):
            self.asked.append(step)
            own = structs.replace(request, path=step.path, body=step.body, query=step.query)
            response = self.refuse(step.method) or self.provider.respond(own, self.now, step.method)
            return Reply(response.status, response.body)

        exchange = self.engine.exchange(request, lambda: self.now)
        assert exchange.run(MemoryStore(), send, ask) is None
        self.spent += sum(spend.cost for spend in exchange.spends)
        return exchange.settle(*((responses[-1].status, responses[-1].usage) if responses else (403, None)), False)

    def reads(self, count, **parts):
        return ["explicit-cache" in self.send(**parts).changes for _ in range(count)]

    def calls(self, method):
        return [step for step in self.asked if step.method == method]


@pytest.mark.parametrize(("path", "profile"), [(API, "gemini"), (VERTEX, "vertex")])
def test_two_implicit_misses_lead_to_one_object_with_all_three_fields(path, profile):
    app, config = App(path=path, profile=profile), {"functionCallingConfig": {"mode": "AUTO"}}
    assert app.reads(5, toolConfig=config) == [False, False, True, True, True]
    (created,) = [json.loads(step.body) for step in app.calls("POST")]
    assert (created["systemInstruction"]["parts"][0]["text"], created["tools"]) == (PERSONA, TOOLS)
    assert created["toolConfig"] == config
    assert app.sent[-1].keys() == {"contents", "cachedContent"}


@pytest.mark.parametrize(
    ("app", "parts"),
    [
        (lambda: App(implicit_hits=1.0), {}),
        (App, {"gap": 900}),
        (App, {"system": "Be brief."}),
        (lambda: App(path=API.replace("3.8-flash", "4-argon")), {}),
        (lambda: App(policy=structs.replace(ON, mode="observe")), {}),
    ],
    ids=["implicit hits work", "rare requests", "short prompt", "no such API", "observing"],
)
def test_nothing_is_stored_where_it_would_not_pay(app, parts):
    app = app()
    assert not any(app.reads(8, **parts))
    assert (app.calls("POST"), app.spent) == ([], 0)


def test_without_the_option_rehit_asks_nothing():
    app = App(policy=Policy())
    assert not any(app.reads(5))
    assert app.asked == []


def test_a_changing_value_stays_out_of_the_object_and_reaches_the_model():
    app = App(policy=structs.replace(ON, slots=("tag:user",)))
    records = [app.send(system=f"<user>Name: Guest{number}x</user>\n{PERSONA}") for number in range(6)]
    assert "explicit-cache" in records[-1].changes
    assert [b"Guest" in step.body for step in app.calls("POST")] == [False]
    assert "Guest5x" in json.dumps(app.sent[-1])


@pytest.mark.parametrize("other", [{"key": "two"}, {"toolConfig": {"functionCallingConfig": {"mode": "ANY"}}}])
def test_another_key_or_tool_config_does_not_get_the_object(other):
    app = App()
    app.reads(3)
    app.send(**other)
    assert len(app.sent) == 4
    assert "cachedContent" not in app.sent[-1]


def test_an_object_in_use_is_extended_an_idle_one_lapses_and_all_storage_is_counted():
    app = App()
    assert all(app.reads(30, gap=60)[2:])
    assert len(app.calls("POST")) == 1
    assert app.reads(1, gap=301) == [False]
    assert len(app.sent) == 31
    assert app.spent == pytest.approx(app.provider.cached_contents.cost)


def test_an_object_is_given_up_once_implicit_hits_work_again():
    app = App()
    app.reads(3)
    app.provider._cache = UnreliableCache(1.0)
    assert not any(app.reads(90, gap=60)[70:])


def test_a_new_process_finds_the_object_on_its_first_request():
    app = App()
    app.reads(3)
    app.restart()
    assert app.reads(2) == [True, True]
    assert len(app.calls("POST")) == 1


def test_requests_during_a_creation_go_uncached_without_waiting():
    app = App()
    app.reads(2)
    first, second = (app.engine.exchange(app.request(), lambda: app.now + 5).steps() for _ in range(2))

    def next_call(steps):
        step = next(steps)
        while not isinstance(step, Ask | Send):
            step = steps.send({} if not hasattr(step, "rows") else step.rows)
        return step

    assert isinstance(next_call(first), Ask)
    assert next_call(second) == Send(None)


@pytest.mark.parametrize("failure", [Reply(429, b"{}"), Reply(0), Reply(200, b'{"name":"../models"}')])
def test_a_failed_creation_is_tried_ever_more_rarely_and_costs_no_request(failure):
    app = App()
    app.refuse = lambda method: failure if method == "POST" else None
    assert [app.send().status for _ in range(40)] == [200] * 40
    assert 1 <= len(app.calls("POST")) <= 3


@pytest.mark.parametrize(("path", "profile"), [(API, "gemini"), (VERTEX, "vertex")])
def test_a_deleted_object_means_one_uncached_resend(path, profile):
    app = App(path=path, profile=profile)
    app.reads(4)
    delete = structs.replace(app.request(), path=f"/v1beta/{app.sent[-1]['cachedContent']}")
    assert app.provider.respond(delete, app.now, "DELETE").status == 200
    assert [(record.status, record.changes) for record in (app.send(), app.send())] == [(200, ())] * 2
    assert ["cachedContent" in body for body in app.sent[4:]] == [True, False, False]


def test_a_refused_key_does_not_cost_the_object():
    app = App()
    app.reads(3)
    app.refuse = lambda method: Reply(403, b"{}")
    assert app.send().status == 403
    app.refuse = lambda method: None
    assert app.reads(1) == [True]
    assert len(app.calls("POST")) == 1


def test_replay_saves_only_where_implicit_hits_fail_and_includes_storage():
    log = [Entry(NOW + 30 * turn, "", API, body_of(f"Question {turn}?").encode()) for turn in range(60)]
    reliable, unreliable = (replay(log, ON, implicit_hits=share) for share in (1.0, 0.1))
    assert (reliable.saved, reliable.own_cost) == (0, 0)
    assert unreliable.own_cost > 0
    in_rows = sum(row.optimized.cost for row in unreliable.rows)
    assert unreliable.optimized.cost == pytest.approx(in_rows + unreliable.own_cost)
    assert unreliable.optimized.cost < unreliable.original.cost / 3
