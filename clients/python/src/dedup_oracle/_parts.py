"""Keeps an idempotent result that outgrows a receipt in further entries, and reads it back.

Part i has the hash SHA-1(0xFF, the key's SHA-1, i) and the receipt `p1:<count>:<text>`. No UTF-8
text holds the byte 0xFF, so no key can name a part.
"""

import hashlib
import re

from . import _calls
from ._errors import OracleError, ResultTooLarge
from ._inquiry import Inquiry, release_quietly
from ._session import Scope
from ._text import utf8

_MAX_RESULT_BYTES = 256 << 10
_MAX_PART_BYTES = 4_000
_MAX_PARTS = 66
_PART = re.compile(r"p1:(?P<count>[1-9][0-9]?):(?P<text>.*)", re.DOTALL)


async def reserve(
    scope: Scope, key_hash: str, result: str, reservation_id: str, lease: float
) -> dict[str, str]:
    """Returns the receipts to commit with the key's, by hash: none if the result is not kept."""
    hashes = _hashes(key_hash)
    receipts = _receipts(result)
    try:
        # If the hold has lapsed, the parts may by now be another writer's.
        if await _calls.renew(scope, [key_hash], reservation_id, lease) != [True]:
            return {}
        await _calls.forget(scope, hashes, [])
        if not receipts:
            return {}
        del hashes[len(receipts) :]
        inquiry = Inquiry(scope, hashes, None, lease=lease, reservation_id=reservation_id)
        await inquiry.reserve_or_undo(strict=True)
    except OracleError as error:
        cause = str(error)
    else:
        if inquiry.maybe_granted() == hashes:
            return dict(zip(hashes, receipts, strict=True))
        await release_quietly(scope, hashes, reservation_id)
        cause = "another writer has its parts"
    scope.session.state.reporter.warn("result not kept", f"a repeat cannot replay it: {cause}")
    return {}


async def load(scope: Scope, key_hash: str, receipt: str, window: float | None) -> str:
    """The result whose key has this receipt."""
    inquiry = Inquiry(scope, [key_hash, *_hashes(key_hash)], window, include_originals=True)
    await inquiry.check()
    key = inquiry.originals.get(0)
    parts: list[re.Match[str]] = []
    while key is not None and key.receipt == receipt:
        entry = inquiry.originals.get(1 + len(parts))
        # One Commit recorded them all, so a part of another time is left from another run.
        if entry is None or entry.record_time != key.record_time:
            break
        part = _PART.fullmatch(entry.receipt)
        if part is None or (parts and part["count"] != parts[0]["count"]):
            break
        parts.append(part)
        if len(parts) == int(part["count"]):
            return "".join(part["text"] for part in parts)
    raise ResultTooLarge("the call has already run, but its result was too large to be kept")


def _hashes(key_hash: str) -> list[str]:
    prefix = b"\xff" + bytes.fromhex(key_hash)
    return [
        hashlib.sha1(prefix + bytes([index]), usedforsecurity=False).hexdigest()
        for index in range(_MAX_PARTS)
    ]


def _receipts(result: str) -> list[str]:
    rest = utf8(result)
    if len(rest) > _MAX_RESULT_BYTES:
        return []
    texts = []
    while rest:
        # Only a character that the cut has split is invalid.
        texts.append(rest[:_MAX_PART_BYTES].decode(errors="ignore"))
        rest = rest[len(texts[-1].encode()) :]
    return [f"p1:{len(texts)}:{text}" for text in texts]
