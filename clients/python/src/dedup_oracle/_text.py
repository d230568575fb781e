"""Hashing and trimming, done as in the other languages' clients."""

import hashlib
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

T = TypeVar("T")

# What JavaScript's trim() removes. str.strip() also takes U+001C to U+001F and U+0085, and
# leaves U+FEFF.
_WHITE_SPACE = (
    "\t\n\v\f\r \u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000\ufeff"
)


class Distinct(list[T]):
    """The items that `distinct` chose, with counts over all that it was given."""

    def __init__(self, items: Iterable[T], unique: int, total: int) -> None:
        super().__init__(items)
        self.unique = unique
        self.total = total


def content_hash(text: str) -> str:
    """The SHA-1 of the text's exact UTF-8 bytes, in hex. A lone surrogate counts as U+FFFD."""
    return content_hashes([require_text(text, "text")])[0]


def content_hashes(texts: list[str]) -> list[str]:
    return [hashlib.sha1(utf8(text), usedforsecurity=False).hexdigest() for text in texts]


def distinct(
    items: Iterable[T], *, key: Callable[[T], str] | None = None, limit: int | None = None
) -> Distinct[T]:
    """The first item of each trimmed text, in order, and at most `limit` of them.

    `key` gives an item's text. No server is needed.
    """
    if limit is not None and limit < 0:
        raise ValueError(f"limit is {limit}; it must be 0 or more")
    ranked = as_list(items, "items")
    firsts: dict[str, T] = {}
    for item, text in zip(ranked, texts_of(ranked, key), strict=True):
        firsts.setdefault(text.strip(_WHITE_SPACE), item)
    return Distinct(list(firsts.values())[:limit], len(firsts), len(ranked))


def utf8(text: str) -> bytes:
    """Encodes as Node does: surrogate pairs are joined, and lone ones become U+FFFD."""
    try:
        return text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace").encode()


def require_text(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a str, not {type(value).__name__}")
    return value


def as_list(items: Iterable[T], name: str) -> list[T]:
    """Refuses a bare string, which would be taken letter by letter."""
    if isinstance(items, (str, bytes)):
        raise TypeError(f"{name} must be a list, not one {type(items).__name__}")
    return list(items)


def texts_of(items: list[T], key: Callable[[T], str] | None) -> list[str]:
    texts: list[Any] = items if key is None else [key(item) for item in items]
    for at, text in enumerate(texts):
        if not isinstance(text, str):
            require_text(text, f"without key=, items[{at}]" if key is None else f"key(items[{at}])")
    return texts
