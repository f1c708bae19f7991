"""What a sender and a gateway exchange. It deals in spans of bytes, so it is the same for every wire format."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

HOLD = "x-rehit-hold"
"""On a request: the spans of the whole body that the gateway is asked to hold."""
HELD = "x-rehit-held"
"""On a response: the body was whole or has been restored, and the gateway holds the pieces with these hashes."""
PACKED_TYPE = "application/vnd.rehit.dedup"
MAGIC = b"rehit-dedup/1 "
"""Opens a packed body. It is not JSON, so a provider that has replaced the gateway refuses it."""
RESEND = 412
MOST_PIECES = 16
LARGEST_PIECE = 4 * 2**20

Offset = Annotated[int, Meta(ge=0)]
Hash = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Part = tuple[Offset, Offset] | str
"""The start and end of bytes to copy from the base, or new text."""


class Reference(Struct, frozen=True, array_like=True, omit_defaults=True, forbid_unknown_fields=True):
    at: Offset
    """Where the piece starts in the whole body."""
    hash: Hash
    base: Hash | None = None
    parts: tuple[Part, ...] = ()


_decode = msgspec.json.Decoder(Annotated[list[Reference], Meta(max_length=MOST_PIECES)]).decode


def hash_of(piece: bytes) -> str:
    return sha256(piece).hexdigest()


def encode(reference: Reference) -> bytes:
    return msgspec.json.encode(reference if reference.base else (reference.at, reference.hash))


def pack(references: Sequence[bytes], rest: Sequence[bytes]) -> bytes:
    return b"".join([MAGIC, b"[", b",".join(references), b"]\n", *rest])


def unpack(body: bytes) -> tuple[list[Reference], memoryview]:
    """Return the references and the rest of the body. Raises `ValueError` if it is not a packed body."""
    if not body.startswith(MAGIC):
        raise ValueError("it does not open with the protocol's name")
    end, view = body.index(b"\n"), memoryview(body)
    return _decode(view[len(MAGIC) : end]), view[end + 1 :]
