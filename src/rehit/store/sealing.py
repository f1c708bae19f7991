"""Hides a note from all who lack the secret, so that its digests cannot confirm a guessed prompt or be forged.

The tag is an HMAC of the note, and it seeds the SHAKE-256 stream that masks the note.
"""

import hmac
from hashlib import shake_256

_TAG_BYTES = 16


def seal(secret: bytes, note: bytes) -> bytes:
    tag = _tag(secret, note)
    return tag + _masked(secret, tag, note)


def unseal(secret: bytes, sealed: bytes) -> bytes | None:
    """Return None if it is damaged, or was sealed with another secret."""
    tag = sealed[:_TAG_BYTES]
    note = _masked(secret, tag, sealed[_TAG_BYTES:])
    return note if hmac.compare_digest(tag, _tag(secret, note)) else None


def _tag(secret: bytes, note: bytes) -> bytes:
    return hmac.digest(_key(secret, b"tag"), note, "sha256")[:_TAG_BYTES]


def _masked(secret: bytes, tag: bytes, data: bytes) -> bytes:
    mask = shake_256(_key(secret, b"mask") + tag).digest(len(data))
    return (int.from_bytes(data) ^ int.from_bytes(mask)).to_bytes(len(data))


def _key(secret: bytes, purpose: bytes) -> bytes:
    # No text encodes to this first byte, so no label that is made with the same secret can be one of these keys.
    return hmac.digest(secret, b"\xffnote " + purpose, "sha256")
