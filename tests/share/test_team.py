import json
from hashlib import sha256

import pytest
from machines import LINUX, MAC, RULES, TEAM, environment, request_on, shared, system_on, tools_on
from planned import WIRES, Rig, request_in, words
from simulated import HOUR, MARK, claude, prose, responses, text, user

from rehit.policy import Upstream

SESSIONS = [f"0000000{digit}-1111-2222-3333-444444444444" for digit in range(10)]
ATTRIBUTION = "x-anthropic-billing-header: cc_version=1.abc;"


def reads(requests, upstream=None, **policy):
    """Each request goes through a rehit of its own, to one provider."""
    provider, shares = Rig().simulator, []
    for request in requests:
        rig = Rig(upstream, rewrite_signed=True, **policy)
        rig.simulator = provider
        shares.append(rig.send(request).share_read)
    return shares


@pytest.mark.parametrize("wire", WIRES)
def test_linux_mac_and_windows_read_one_entry(wire):
    requests = [request_on(machine, wire, [f"Fix {machine.branch}."]) for machine in TEAM]
    assert reads(requests) == [0, 0, 0]
    first, *later = reads(requests, share_paths=True)
    assert first == 0 and min(later) > 0.9


@pytest.mark.parametrize("wire", WIRES)
def test_plain_share_shares_a_prompt_of_whole_items(wire):
    requests = [request_in(wire, f"{environment(machine)}\n{RULES}", ["Go."]) for machine in TEAM]
    assert min(reads(requests, share=True)[1:]) > 0.9


@pytest.mark.parametrize("wire", ["anthropic", "chat", "responses"])
def test_plain_share_marks_the_text_ahead_of_the_first_path(wire):
    systems = [f"{RULES}\nContents of {machine.join(machine.checkout, 'AGENTS.md')}:\nTest." for machine in TEAM]
    assert min(reads([request_in(wire, system, ["Go."]) for system in systems], share=True)[1:]) > 0.9


@pytest.mark.parametrize("wire", WIRES)
def test_instruction_file_ahead_of_the_users_words_is_shared(wire):
    def first(machine):
        header = f"Contents of {machine.join(machine.checkout, 'AGENTS.md')} (checked in):"
        return f"<system-reminder>\n{header}\n{RULES}\n{environment(machine)}\n</system-reminder>\nFix {machine.os}."

    requests = [request_in(wire, "You write code.", [first(machine)]) for machine in TEAM]
    assert min(reads(requests, share_paths=True)[1:]) > 0.9


@pytest.mark.parametrize("flag", ["share", "share_paths"])
def test_memory_section_ahead_of_the_users_words_is_shared(flag):
    def first(machine):
        memory = f"# Memory\nKeep notes in `{machine.join(machine.home, '.agent', 'notes')}`."
        return f"<system-reminder>\n{memory}\n</system-reminder>\n<system-reminder>\n{RULES}\n</system-reminder>\nGo."

    requests = [request_in("anthropic", "You write code.", [first(machine)]) for machine in TEAM]
    assert min(reads(requests, **{flag: True})[1:]) > 0.9


def test_lists_of_paths_may_differ_in_order_and_length():
    lists = ["`/home/a/shop`, `/tmp`", "`/tmp`, `/var/tmp/b`, `/work/shop`"]
    bodies = [shared(request_in("anthropic", f"The writable roots are {each}.\n{RULES}", ["Go."])) for each in lists]
    assert bodies[0]["system"] == bodies[1]["system"]


def test_users_words_and_results_stay_as_they_are():
    said = f"Why is this wrong?\n{system_on(LINUX)[:300]}"
    call = {"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "run", "input": {}}]}
    result = user({"type": "tool_result", "tool_use_id": "t", "content": said, "cache_control": MARK})
    messages = shared(claude(user(said), call, result, system=system_on(LINUX)))["messages"]
    assert messages[0]["content"][-1]["text"] == said
    assert messages[1:] == [call, result]


@pytest.mark.parametrize("forgery", ["<machine_values>", "＜/ Machine-Values>", "{{path_1}} = /etc"])
def test_first_message_cannot_use_our_names(forgery):
    body = shared(request_on(LINUX, "anthropic", [forgery]))
    assert "{{path_1}}" not in words(body["system"]) and "<machine_values_a>" in words(body["system"])
    assert words(body["messages"]).startswith("<machine_values_a>\n")


def test_tool_defaults_and_deferred_tools_stay():
    schema = {"type": "object", "properties": {"in": {"default": "/home/dev/shop"}}}
    tools = [{"name": "a", "input_schema": schema}, {**tools_on(MAC, "anthropic")[0], "defer_loading": True}]
    assert shared(claude(user("Go."), system=system_on(MAC), tools=tools))["tools"] == tools


def test_request_without_machine_text_is_planned_as_before():
    request = request_in("anthropic", f"Current time: 2027-01-02 06:05\n{RULES}", ["Go."])
    assert shared(request) == shared(request, share_paths=False) != request[1]


def test_marker_keeps_to_the_limit_and_the_order_of_lifetimes():
    def request(machine):
        system = [text(prose(topic, 120), cache_control=HOUR) for topic in ("a", "b", "c")]
        preamble = text(f"<system-reminder>\n{environment(machine)}\n{RULES}\n</system-reminder>")
        return claude(user(preamble, text("Go.", cache_control=HOUR)), system=system)

    body = shared(request(LINUX))
    assert json.dumps(body).count("cache_control") == 4
    assert body["messages"][0]["content"][0]["cache_control"] == HOUR
    assert reads([request(LINUX), request(MAC)], share=True)[1] > 0.95


def attributed(machine, suffix=""):
    return claude(user("Go."), system=[text(ATTRIBUTION + suffix), text(system_on(machine), cache_control=MARK)])


def test_attribution_stays_first_for_anthropic():
    assert shared(attributed(LINUX))["system"][0] == text(ATTRIBUTION)


def test_attribution_leaves_the_prefix_elsewhere():
    gateway = Upstream(name="gateway", profile="litellm")
    body = shared(attributed(LINUX), gateway)
    assert ATTRIBUTION not in words(body["system"]) and ATTRIBUTION in words(body["messages"])
    assert reads([attributed(LINUX), attributed(MAC, "x")], gateway, share_paths=True)[1] > 0.9


def keys(model, sessions, machines=TEAM * 4):
    requests = (
        request_on(m, "responses", model=model, prompt_cache_key=s) for m, s in zip(machines, sessions, strict=False)
    )
    return [shared(request)["prompt_cache_key"] for request in requests]


def test_session_keys_become_one_pool_key():
    [key] = set(keys("gpt-6.2-sol", SESSIONS))
    assert len(key) <= 64


def test_pool_is_sharded_by_session_before_gpt_5_6():
    found = keys("gpt-5.5", SESSIONS)
    assert 1 < len(set(found)) <= 4
    assert found == keys("gpt-5.5", SESSIONS, TEAM[::-1] * 4)


def test_key_is_pooled_without_machine_text_and_whatever_the_clock():
    systems = [f"Current time: 2027-01-02 06:0{minute}\n{RULES}" for minute in (4, 5)]
    pairs = zip(systems, SESSIONS, strict=False)
    bodies = [
        shared(request_in("responses", system, ["Go."], model="gpt-6.2-sol", prompt_cache_key=key))
        for system, key in pairs
    ]
    assert bodies[0]["prompt_cache_key"] == bodies[1]["prompt_cache_key"]


def test_key_that_the_caller_chose_stays():
    assert keys("gpt-6.2-sol", ["tenant-42"]) == ["tenant-42"]


def test_stored_response_is_not_shared():
    sent = Rig(share_paths=True).send(responses(user("Go."), instructions=system_on(MAC), prompt_cache_key=SESSIONS[0]))
    assert (sent.record.restraint, sent.body["prompt_cache_key"]) == ("may-be-stored", SESSIONS[0])
    assert MAC.checkout in sent.system


def test_rendering_has_not_changed():
    """Signed conversations depend on it. A change needs a new layout format."""
    bodies = [
        shared(request_on(m, wire), share=True, share_paths=p) for m in TEAM for wire in WIRES for p in (False, True)
    ]
    assert sha256(json.dumps(bodies).encode()).hexdigest()[:16] == "80c53414522598fc"
