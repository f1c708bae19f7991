"""Digests that are the same in every process, which Python's `hash` of text is not. Its hash of integers is."""

from functools import lru_cache
from hashlib import blake2b, sha256
from zlib import crc32


def digest(data: bytes) -> int:
    return shortened(sha256(data).digest())


def shortened(long_digest: bytes) -> int:
    return int.from_bytes(long_digest[:8], signed=True)


def checksum(text: str) -> int:
    """Quicker, for where a collision costs savings at worst."""
    return crc32(text.encode(errors="surrogatepass"))


def label_of(secret: bytes, data: bytes) -> str:
    """Return a short name for the data, which only the holder of the secret can link to it."""
    return blake2b(data, key=secret, digest_size=12).hexdigest()


@lru_cache(4096)
def named(names: tuple[object, ...]) -> int:
    """For a few short strings and numbers that come again and again."""
    return digest(ascii(names).encode())
