"""Carries a system message in mid-conversation as context in a user turn, for models that have no such role.

Where it goes depends only on its neighbours, so every later request of the conversation carries it the same way.
"""

from collections.abc import Sequence
from typing import NamedTuple

from rehit.plan.job import Job
from rehit.plan.render import as_part
from rehit.plan.text.tags import ESCAPED_BRACKET, forged_tags
from rehit.prompt import Kind, Path, Role, Turn
from rehit.wire.edits import Carry, Draft, Erase, Insert, Remove, Write

OPEN, CLOSE = "<context>\n", "\n</context>"


class Host(NamedTuple):
    """The turn that carries a system message. It is the message's own if no user turn or result is next to it."""

    turn: int
    ahead: bool = False


def find_hosts(roles: Sequence[Role]) -> dict[int, Host]:
    """Return the host of each system message. `Role.TOOL` stands for any turn that holds a tool result."""
    hosts: dict[int, Host] = {}
    waiting: list[int] = []
    previous = -1
    for index, role in enumerate([*roles, Role.ASSISTANT]):
        if role is Role.SYSTEM:
            waiting.append(index)
            continue
        if role is Role.TOOL:  # Nothing may come ahead of a result, so the wait goes on.
            previous = index
            continue
        for each in waiting:
            if role is Role.USER and each > previous:
                hosts[each] = Host(index, ahead=True)
            else:
                hosts[each] = Host(previous if previous >= 0 else each)
        waiting, previous = [], index if role is Role.USER else -1
    return hosts


def would_be_refused(job: Job) -> bool:
    """Whether the upstream is certain to answer 400, because of a system message among the turns."""
    rules = job.rules
    # The models that bind reasoning either take the role or are not confirmed to refuse it.
    lacks_role = rules.checks_roles and rules.known and not rules.system_messages and not rules.binds_reasoning
    return lacks_role and Role.SYSTEM in [turn.role for turn in job.prompt.turns]


def carry_system_turns(job: Job) -> Job:
    """Return the job as if the caller had sent the context itself; or as it was, if that would change its meaning."""
    turns, draft = job.prompt.turns, Draft(job.body)
    hosts = find_hosts([_role(turn) for turn in turns])
    if not all(_can_carry(job, draft, index, host) for index, host in hosts.items()):
        return job
    ahead: dict[int, int] = {}
    for index, host in hosts.items():
        _carry(job, draft, index, host, ahead)
    for index in reversed(hosts):
        message = draft.at(("messages", index))
        if hosts[index].turn != index or not message["content"]:
            draft.make(Remove(("messages", index), message))
        else:
            draft.put(("messages", index, "role"), "user")
    repaired = Job(draft.encode(), job.headers, job.reread(draft), job.rules, job.scope, job.now)
    repaired.repairs, repaired.tags_are_ours = (*draft.edits,), not any(turn.holds_tag for turn in turns)
    return repaired


def _role(turn: Turn) -> Role:
    return Role.TOOL if any(block.kind is Kind.RESULT for block in turn.blocks) else turn.role


def _can_carry(job: Job, draft: Draft, index: int, host: Host) -> bool:
    turns = job.prompt.turns
    if index == 0 and not job.prompt.system:
        return False  # It is the system prompt in the wrong place, which the provider's own error says best.
    # `clear_at`, `output_config` and tool changes have no meaning in a user turn.
    is_text = draft.at(("messages", index)).keys() == {"role", "content"}
    is_text &= all(block.kind is Kind.TEXT for block in turns[index].blocks)
    caller = next((turns[at] for at in range(host.turn, -1, -1) if turns[at].role is Role.ASSISTANT), None)
    return is_text and not (caller and caller.results_only)


def _carry(job: Job, draft: Draft, index: int, host: Host, ahead: dict[int, int]) -> None:
    """`ahead` counts the blocks that have been put in front of each host's own."""
    source, target = ("messages", index, "content"), ("messages", host.turn, "content")
    as_part(draft, job.prompt, source)
    for _ in range(len(draft.at(source))):
        old = (*source, 0)
        if (text := draft.at((*old, "text"))).strip():
            if draft.at(target) == "":  # As a block it would be refused.
                draft.put(target, [])
            as_part(draft, job.prompt, target)
            new = (*target, ahead.get(host.turn, 0) if host.ahead else len(draft.at(target)))
            ahead[host.turn] = ahead.get(host.turn, 0) + host.ahead
            _move_block(draft, old, new, text)
        draft.make(Remove(old, draft.at(old)))


def _move_block(draft: Draft, old: Path, new: Path, text: str) -> None:
    words = (*new, "text")
    draft.make(Insert(new, {"type": "text", "text": OPEN + CLOSE}))
    draft.make(Carry((*old, "text"), 0, len(text), words, len(OPEN)))
    for position in reversed(list(forged_tags(text))):
        draft.make(Erase(words, len(OPEN) + position, text[position]))
        draft.make(Write(words, len(OPEN) + position, ESCAPED_BRACKET))
    for field in [field for field in draft.at(old) if field not in ("type", "text")]:
        draft.put((*new, field), draft.at((*old, field)))
