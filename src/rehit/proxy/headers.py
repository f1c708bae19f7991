"""Which headers cross the proxy: all but those that describe one connection, and our own."""

from multidict import CIMultiDict, CIMultiDictProxy

from rehit.dedup.protocol import HOLD
from rehit.labels import LABEL_HEADER
from rehit.steps import NOT_FOR_AN_ASK
from rehit.wire.codings import OF_THE_BYTES

CLIENT_TOKEN = "x-rehit-token"
OUTCOME = "x-rehit"

_HOP_BY_HOP = (
    "connection",
    "keep-alive",
    "proxy-connection",
    "proxy-authenticate",
    "proxy-authorization",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
)
_FOR_US = ("host", "expect", HOLD, CLIENT_TOKEN, LABEL_HEADER)


def end_to_end(headers: CIMultiDictProxy[str], without: tuple[str, ...] = ()) -> CIMultiDict[str]:
    kept = headers.copy()
    named = (name.strip() for value in headers.getall("connection", ()) for name in value.split(","))
    for name in (*_HOP_BY_HOP, *named, *without):
        kept.popall(name, None)
    return kept


def for_upstream(headers: CIMultiDictProxy[str], body_changed: bool) -> CIMultiDict[str]:
    return end_to_end(headers, _FOR_US + OF_THE_BYTES if body_changed else _FOR_US)


def for_ask(headers: CIMultiDictProxy[str]) -> CIMultiDict[str]:
    kept = end_to_end(headers, _FOR_US + OF_THE_BYTES + NOT_FOR_AN_ASK)
    kept["Content-Type"] = "application/json"
    return kept


def content_coding(headers: CIMultiDictProxy[str]) -> str:
    return ", ".join(headers.getall("content-encoding", ()))
