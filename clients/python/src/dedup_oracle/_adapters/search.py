"""Distinct search hits that still fill the limit."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from .. import distinct
from .settings import Host

T = TypeVar("T")

_GROWTH = 8


class Search(Generic[T]):
    """Asks a store for ever more hits, until `wanted` of them are distinct or there are no more.

    A host calls `take` with the best `size` hits for as long as `size` is not None. Hits with
    different owners are distinct whatever their texts.
    """

    def __init__(
        self,
        host: Host,
        wanted: int,
        max_size: int,
        text: Callable[[T], str],
        owner: Callable[[T], Hashable],
    ) -> None:
        self._log = host.log
        self._wanted = wanted
        self._max_size = max_size
        self._text = text
        self._owner = owner
        self._total: int | None = None
        self.size: int | None = wanted
        self.hits: list[T] = []

    def take(self, hits: list[T]) -> None:
        by_owner: dict[Hashable, list[int]] = {}
        for rank, hit in enumerate(hits):
            by_owner.setdefault(self._owner(hit), []).append(rank)
        firsts = (distinct(ranks, key=lambda r: self._text(hits[r])) for ranks in by_owner.values())
        self.hits = [hits[rank] for rank in sorted(rank for ranks in firsts for rank in ranks)]
        self._total = len(hits)
        size = self.size or 0
        if len(self.hits) < self._wanted and size <= len(hits) and size < self._max_size:
            self.size = min(size * _GROWTH, self._max_size)
        else:
            self._finish()

    def fail(self, error: Exception) -> None:
        """A store may refuse a wider search than the caller's. The hits so far then stand."""
        if self._total is None:
            raise error
        self._log.warning("dedup-oracle: a wider search failed: %s", type(error).__name__)
        self._finish()

    def _finish(self) -> None:
        self.size = None
        self._log.info("dedup-oracle: %d/%d hits are unique", len(self.hits), self._total)
