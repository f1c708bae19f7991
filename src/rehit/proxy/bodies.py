"""Reads a caller's body, within the size limit."""

import asyncio

from aiohttp import HttpVersion11, web

from rehit.wire.codings import TooLargeError, UndecodableError, decode

MAX_BODY = 128 * 2**20
# What expands beyond this takes long enough to stall other callers' streams.
_MAX_INLINE = 2 * 2**20


async def invite_body(request: web.BaseRequest) -> None:
    """Answer `Expect: 100-continue`, which curl sends ahead of a large body."""
    if request.headers.get("Expect", "").lower() == "100-continue" and request.version == HttpVersion11:
        await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")


async def read_body(request: web.BaseRequest) -> bytes:
    """The bytes as they came. Raises `TooLargeError`, before reading any if the length is declared."""
    if (request.content_length or 0) > MAX_BODY:
        raise TooLargeError
    await invite_body(request)
    chunks, size = [], 0
    while chunk := await request.content.readany():
        chunks.append(chunk)
        if (size := size + len(chunk)) > MAX_BODY:
            chunks.clear()  # The traceback keeps this frame alive.
            raise TooLargeError
    return b"".join(chunks)


async def decoded_body(raw: bytes, coding: str) -> bytes:
    """Empty if it cannot be decoded: the engine then finds it unreadable, and sends the caller's bytes."""
    try:
        try:
            return decode(raw, coding, _MAX_INLINE)
        except TooLargeError:
            return await asyncio.to_thread(decode, raw, coding, MAX_BODY)
    except UndecodableError:
        return b""
