"""Conversations in progress depend on these keys and bodies. Never regenerate them: add a layout format instead.

In golden.jsonl, each request with its keys is followed by stored layouts and what each one makes of it.
"""

import json
from pathlib import Path

import pytest
from conversing import RULEBOOK

from rehit.plan.job import Job
from rehit.plan.layout import Carrier, Layout, Place
from rehit.plan.planner import Planner
from rehit.plan.reasons import Restraint
from rehit.plan.signed import LayoutKeys
from rehit.policy import Policy
from rehit.simulator.accounts import NATIVE_UPSTREAMS
from rehit.wire import model_of, read_prompt, wire_for


def read_golden():
    requests, cases = [], []
    for row in map(json.loads, Path(__file__).with_name("golden.jsonl").read_text().splitlines()):
        if "request" in row:
            requests.append(row)
        else:
            cases.append(requests[-1] | row)
    return requests, cases


REQUESTS, CASES = read_golden()


def job_of(row):
    path, wire, body = row["path"], wire_for(row["path"]), json.dumps(row["request"]).encode()
    rules = RULEBOOK.rules_for(NATIVE_UPSTREAMS[wire], wire, model_of(wire, path, body))
    return Job(body, {}, read_prompt(wire, path, {}, body, rules), rules, "scope", 0)


@pytest.mark.parametrize("row", CASES, ids=lambda row: f"{wire_for(row['path'])}: {row['case']}")
def test_stored_layout_renders_as_it_always_has(row):
    layout = Layout.decode(row["stored"].encode())
    plan = Planner(Policy(), str, durable=True).with_layout(job_of(row), layout, Restraint.NONE)
    assert json.loads(plan.body) == row["sent"]
    assert layout.encode().decode() == row["stored"]


@pytest.mark.parametrize("row", REQUESTS, ids=lambda row: wire_for(row["path"]))
def test_request_is_found_under_the_keys_it_always_had(row):
    keys = LayoutKeys(b"s" * 32, job_of(row))
    assert {key.hex() for key in keys.near()} == set(row["keys"])
    assert [key.hex() for key in keys.own_spares()] == row["spares"]


def test_every_field_place_and_carrier_of_a_layout_has_a_case():
    layouts = [Layout.decode(row["stored"].encode()) for row in CASES]
    fields = {field for row in CASES for field in json.loads(row["stored"])}
    assert fields == set(Layout.__struct_fields__) - {"format", "share"}  # tests/share pins the second.
    assert {move.place for layout in layouts for move in layout.moves} == set(Place)
    assert {layout.newest.carrier for layout in layouts if layout.goes_to(Place.NEWEST_TURN)} == set(Carrier)
