"""What must hold of every request that has been through the engine."""

import json
import re

from properties import reading
from properties.apps import PROSE_WORD
from properties.world import RULEBOOK

from rehit.simulator.checks import faults_of
from rehit.wire.edits import restore

OUR_WORDS = re.compile(r"see|context|notes?|at|the|end|of|this|prompt|none|\d{1,2}|[][()<>/]")


def check_restores(trip):
    assert json.loads(restore(trip.sent, trip.exchange.edits)) == json.loads(trip.request.body)
    assert (trip.bodies[-1] is None) == (not trip.exchange.changes)


def check_same_words(trip):
    before, after = reading.blocks(trip.request.body), reading.blocks(trip.sent)
    asked, sent = reading.words(reading.texts(before)), reading.words(reading.texts(after))
    assert not asked - sent
    assert not [word for word in sent - asked if not OUR_WORDS.fullmatch(word)]
    assert [each for each in after if not isinstance(each[1], str)] == [e for e in before if not isinstance(e[1], str)]
    assert reading.unordered(reading.tools(trip.sent)) == reading.unordered(reading.tools(trip.request.body))
    assert reading.other_fields(trip.sent) == reading.other_fields(trip.request.body)


def check_roles(trip):
    before, after = reading.blocks(trip.request.body), reading.blocks(trip.sent)
    assert not reading.words(reading.texts(before, "user")) - reading.words(reading.texts(after, "user"))
    assert reading.texts(after, "assistant", "model", "tool") == reading.texts(before, "assistant", "model", "tool")
    demoted = reading.words(reading.texts(before, "system")) - reading.words(reading.texts(after, "system"))
    assert not demoted[PROSE_WORD]
    assert "about orders" not in " ".join(reading.texts(after, "user"))


def check_placeholders_point_somewhere(trip):
    text = "\n".join(reading.texts(reading.blocks(trip.sent)))
    for number in re.findall(r"\(see (?:context|note) (\[\d+\])", text):
        assert f"\n{number}" in text


def check_mode(trip, mode):
    assert mode in ("optimize", "mark") or trip.bodies == [None]
    assert mode != "mark" or reading.blocks(trip.sent) == reading.blocks(trip.request.body)


def check_valid(trip, app):
    rules = RULEBOOK.rules_for(trip.request.upstream, app.wire, app.target[2])
    own = {fault.cause for fault in faults_of(app.wire, json.loads(trip.request.body), rules)}
    for body in filter(None, trip.bodies):
        assert {fault.cause for fault in faults_of(app.wire, json.loads(body), rules)} <= own
    assert own or (trip.response.status, len(trip.bodies)) == (200, 1), trip.response.body
