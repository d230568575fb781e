"""The stored form of an idempotent call, which every language's client shares.

It is `v1:<SHA-256 of the payload, in hex>:`, and then one of:

    r:<result>   the result
    x:           the result did not fit, and may be in parts
    n:           the function returned no string
"""

import hashlib
import re

from ._errors import PayloadMismatch, UnknownReceipt
from ._items import MAX_RECEIPT_BYTES
from ._text import utf8

_RECEIPT = re.compile(
    r"v1:(?P<digest>[0-9a-f]{64}):(?:r:(?P<result>.*)|(?P<mark>[xn]):)", re.DOTALL
)


def payload_digest(payload: str | bytes) -> str:
    if not isinstance(payload, str | bytes | bytearray | memoryview):
        raise TypeError(f"payload must be a str or bytes, not {type(payload).__name__}")
    return hashlib.sha256(utf8(payload) if isinstance(payload, str) else payload).hexdigest()


def encode(digest: str, result: object) -> str:
    if not isinstance(result, str):
        return f"v1:{digest}:n:"
    receipt = utf8(f"v1:{digest}:r:{result}")
    return receipt.decode() if len(receipt) <= MAX_RECEIPT_BYTES else f"v1:{digest}:x:"


def decode(digest: str, receipt: str) -> str | None:
    """None if the result did not fit."""
    match = _RECEIPT.fullmatch(receipt)
    if match is None:
        raise UnknownReceipt("the key's record was not left by idempotent(); check the namespace")
    if match["digest"] != digest:
        raise PayloadMismatch("the key was first used with another payload")
    if match["mark"] == "n":
        raise UnknownReceipt("the function ran but returned no string, so there is no result")
    result: str | None = match["result"]
    return result
