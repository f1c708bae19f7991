import json

import pytest
from msgspec import structs
from proxy_rig import ask, config_for, request

from rehit.policy import Policy
from rehit.proxy import running
from rehit.report.summary import summarise
from rehit.report.text import plain_console, print_summary
from rehit.simulator import Simulator, serving

SHELVES = "\n".join(f"Shelf {number} holds the books that were bought in week {number}." for number in range(200))


async def six_turns(folder, model, **settings):
    received = []
    async with serving(Simulator(script=model), received=received) as provider:
        config = structs.replace(config_for(provider, folder, **settings), policy=Policy(slots=("tag:member",)))
        async with running(config) as url:
            for turn in range(6):
                system = f"<member>Card: QX{turn}77Z</member>\n{SHELVES}"
                messages = [{"role": "user", "content": f"Hello {turn}"}]
                body = {"model": "claude-sonnet-4-6", "max_tokens": 9, "system": system, "messages": messages}
                headers = [("x-api-key", "dummy")]
                assert (await ask(url, request(body=json.dumps(body).encode(), headers=headers))).status == 200
    return received, summarise(folder)


def echo(body):
    return json.dumps(body).replace(json.dumps(SHELVES)[1:-1], "")


async def test_every_second_turn_is_probed_and_paid_for_but_is_no_request(tmp_path):
    received, report = await six_turns(tmp_path, echo, verify_every=2)
    assert [each.headers["x-api-key"] for each in received] == ["dummy"] * 12
    assert (report.requests, structs.astuple(report.verify)) == (6, (3, 3, 3))
    assert report.own_cost > 0
    assert report.own_spending[0].cost == pytest.approx(report.own_cost)
    assert not any(b"77Z" in path.read_bytes() for path in tmp_path.iterdir())


async def test_the_report_warns_of_a_drop(tmp_path, capsys):
    _, report = await six_turns(tmp_path, lambda body: "?" if "<context>" in echo(body) else echo(body), verify_every=3)
    assert structs.astuple(report.verify) == (2, 2, 0)
    print_summary(report, plain_console())
    assert "is a drop" in " ".join(capsys.readouterr().out.split())


async def test_by_default_nothing_is_probed(tmp_path):
    received, report = await six_turns(tmp_path, echo)
    assert (len(received), report.own_cost) == (6, 0)
