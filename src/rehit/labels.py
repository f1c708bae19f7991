"""The label that a caller puts on a request, to tell its apps or teams apart in reports."""

from collections.abc import Mapping

LABEL_HEADER = "x-rehit-label"
LONGEST_LABEL = 64


def label_in(headers: Mapping[str, str]) -> str:
    """A long label is cut, since no label may cost a caller its request."""
    return headers.get(LABEL_HEADER, "").strip()[:LONGEST_LABEL]
