"""Remembers what an upstream has refused, so that it is not sent again for a while."""

import re
from typing import NamedTuple

from rehit.plan.job import Job, Plan
from rehit.plan.layout import UNTOUCHED, Carrier, Layout, Place
from rehit.plan.reasons import Change
from rehit.recent import Recent
from rehit.steps import Reply

_ABOUT_MARKERS = re.compile(rb"cache_control|prompt_cache|\bttl\b", re.IGNORECASE)
_ABOUT_ROLES = re.compile(rb"\brole|\bsystem\b|\bdeveloper\b|template|jinja", re.IGNORECASE)
_ABOUT_TEMPLATES = re.compile(rb"chat.template|jinja|raise_exception|system (role|message)", re.IGNORECASE)
_ABOUT_SYSTEM = re.compile(rb"\bsystem\b|\bdeveloper\b", re.IGNORECASE)
_ABOUT_OUR_BLOCK = re.compile(rb"(<|\\u003c)/?(context|notes)\b")
_ABOUT_BINDING = re.compile(rb"bound to a different|prefix_binding|invalid `?signature", re.IGNORECASE)
_FIRST_PAUSE, _LONGEST_PAUSE = 900, 86_400


class Ban(NamedTuple):
    markers: bool = False
    system_messages: bool = False
    text: bool = False
    until: float = 0.0
    pause: float = _FIRST_PAUSE / 4


class Refusals:
    def __init__(self) -> None:
        self._bans: Recent[int, Ban] = Recent(4_000)

    def ban(self, job: Job) -> Ban:
        ban = self._bans.get(job.lane)
        return ban if ban and job.now < ban.until else Ban()

    def add(self, job: Job, plan: Plan, reply: Reply, *, markers_only: bool) -> None:
        """The upstream took the original after it refused `plan`. Ban what its error points to, or else all of it."""
        layout, current = plan.layout, self.ban(job)
        markers = not {Change.MARKED, Change.UNMARKED, Change.LENGTHENED}.isdisjoint(plan.changes)
        text = layout != UNTOUCHED or Change.KEY_ORDER in plan.changes
        system_messages = _adds_system_text(layout)
        if markers_only or (markers and _ABOUT_MARKERS.search(reply.body)):
            text = system_messages = False
        elif system_messages and _ABOUT_ROLES.search(reply.body):
            text = markers = False
        pause = min((self._bans.get(job.lane) or Ban()).pause * 4, _LONGEST_PAUSE)
        banned = current.markers or markers, current.system_messages or system_messages, current.text or text
        self._bans.put(job.lane, Ban(*banned, job.now + pause, pause))


def may_be_ours(job: Job, reply: Reply) -> bool:
    """Whether a change of ours could be the cause of this error. A hosted provider's 500 is its own."""
    if reply.status == 500:
        return not job.rules.price_provider or _ABOUT_TEMPLATES.search(reply.body) is not None
    return reply.status in (400, 413, 422)


def names_layout(layout: Layout, reply: Reply) -> bool:
    """Whether an error points at something that this layout adds."""
    reshapes_system = _adds_system_text(layout) or any(split.turn < 0 for split in layout.splits)
    return bool(_ABOUT_OUR_BLOCK.search(reply.body) or (reshapes_system and _ABOUT_SYSTEM.search(reply.body)))


def is_binding_error(reply: Reply) -> bool:
    return reply.status == 400 and _ABOUT_BINDING.search(reply.body) is not None


def _adds_system_text(layout: Layout) -> bool:
    rides = layout.goes_to(Place.NEWEST_TURN) and layout.newest.carrier is Carrier.SYSTEM_MESSAGE
    return rides or (layout.extra_block and layout.goes_to(Place.SYSTEM_END))
