"""Dedup of one write. Nothing is skipped until its original is found in the store."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import Generic

from .. import Batch
from .settings import Adapter
from .store import R, Store


class Write(Generic[R]):
    """A memory is known by its place in `rows`.

    `insert` has the host store the memories at some places, and returns the ids that it accepted.
    """

    def __init__(
        self,
        adapter: Adapter,
        store: Store[R],
        rows: list[R],
        insert: Callable[[list[int]], Iterable[str]],
    ) -> None:
        self._adapter = adapter
        self._log = adapter.host.log
        self._store = store
        self._rows = rows
        self._keys = [store.key(row) for row in rows]
        self._insert = insert
        self._prefetched: dict[str, dict[str, R | None]] = {}
        self._tried: set[int] = set()
        self._host_raised = False
        # The id of each memory's row, be it its own or an original.
        self.ids: dict[int, str] = {}
        # The row that is known to hold each memory.
        self.stored: dict[int, R] = {}
        self.originals: dict[int, R] = {}

    def run(self, may_share: Callable[[R], bool] = lambda _: True) -> None:
        uses = Counter(row.id for row in self._rows)
        shared: dict[str, list[int]] = defaultdict(list)
        unshared: list[int] = []
        for place, row in enumerate(self._rows):
            # Writes to one id must keep their order.
            if row.text and uses[row.id] == 1 and may_share(row):
                shared[self._store.user(row)].append(place)
            else:
                unshared.append(place)
        if unshared or not shared:
            self._write(unshared)
        for user, places in shared.items():
            self._guard(user, places)
        skipped = Counter(self._store.user(self._rows[place]) for place in self.originals)
        for user, total in Counter(self._store.user(self._rows[p]) for p in self.ids).items():
            kept = total - skipped[user]
            self._log.info("dedup-oracle: kept %d/%d memories for %r", kept, total, user)

    def _guard(self, user: str, places: list[int]) -> None:
        try:
            outcomes = self._adapter.client.guard(
                user,
                places,
                self._write_granted,
                key=self._keys.__getitem__,
                exists=partial(self._original_exists, user, places),
                # A release is safe even if the write did land, and spares the retry a wait.
                not_written=lambda _: True,
                namespace=self._adapter.host.namespace,
                window=self._adapter.settings.window,
                strict=False,
            )
        except Exception as error:
            if self._host_raised:
                raise
            self._log.warning("dedup-oracle: writing unchecked: %s", type(error).__name__)
            if untried := [place for place in places if place not in self._tried]:
                self._write(untried)
            return
        if skipped := {o.item: o.receipt for o in outcomes if o.item not in self.ids}:
            self._skip(skipped)

    def _skip(self, receipts: dict[int, str]) -> None:
        """Writes after all a memory that replaces a row, or whose original cannot stand for it."""
        seen = {row.id: row for row in self.stored.values()}
        incoming = {row.id: row for row in self._rows}
        ids = [self._rows[place].id for place in receipts]
        updates = self._fetch(ids) if self._store.overwrites else {}
        copies: dict[str, list[int]] = defaultdict(list)
        for place, receipt in receipts.items():
            is_update = updates is None or self._rows[place].id in updates
            # This very write may give the original another text.
            versions = [seen.get(receipt), incoming.get(receipt, seen.get(receipt))]
            if not is_update and all(
                row is not None and self._holds(row, place) for row in versions
            ):
                copies[receipt].append(place)
        for receipt in self._refresh(seen, copies):
            del copies[receipt]
        for receipt, places in copies.items():
            for place in places:
                self.ids[place] = receipt
                self.stored[place] = self.originals[place] = seen[receipt]
        if unskipped := [place for place in receipts if place not in self.originals]:
            for place in unskipped:
                self.stored.pop(place, None)
            self._write(unskipped)

    def _refresh(self, seen: dict[str, R], copies: dict[str, list[int]]) -> set[str]:
        duplicates = [
            (seen[receipt], [self._rows[place] for place in places])
            for receipt, places in copies.items()
        ]
        try:
            return self._store.refresh(duplicates) if duplicates else set()
        except Exception as error:
            self._log.warning("dedup-oracle: could not refresh a row: %s", type(error).__name__)
            return set(copies)

    def _write_granted(self, batch: Batch[int]) -> None:
        self._write(list(batch))
        for index, place in enumerate(batch):
            if place in self.stored:
                batch.commit(index, self.ids[place])
            else:
                batch.release(index)

    def _write(self, places: list[int]) -> None:
        self._tried.update(places)
        try:
            accepted = set(self._insert(places))
        except Exception:
            self._host_raised = True
            raise
        ids = {place: self._rows[place].id for place in places if self._rows[place].id in accepted}
        self.ids |= ids
        if self._store.hides_failures:
            self._read_back(ids, may_retry=1 < len(places) < len(self._rows))
        else:
            self.stored |= {place: self._rows[place] for place in ids}

    def _read_back(self, ids: dict[int, str], may_retry: bool) -> None:
        found = self._fetch(ids.values())
        if found is None:
            return
        missing = [place for place, row_id in ids.items() if row_id not in found]
        # A bad row fails its neighbours too. With memories left out, those are not the neighbours
        # that it would have had, so each gets a try of its own.
        if missing and may_retry:
            for place in missing:
                self._write([place])
        elif missing:
            self._log.warning("dedup-oracle: the store rejected %d/%d rows", len(missing), len(ids))
        for place, row_id in ids.items():
            if row_id in found and self._holds(found[row_id], place):
                self.stored[place] = found[row_id]

    def _original_exists(self, user: str, places: list[int], place: int, receipt: str) -> bool:
        if user not in self._prefetched:
            # Set first, so that a failure is not repeated for each duplicate.
            self._prefetched[user] = {}
            self._prefetched[user] = self._fetch_originals(user, places)
        if receipt in self._prefetched[user]:
            original = self._prefetched[user].pop(receipt)
        else:
            original = self._store.fetch([receipt]).get(receipt)
        if original is None or not self._holds(original, place):
            return False
        self.stored[place] = original
        return True

    def _fetch_originals(self, user: str, places: list[int]) -> dict[str, R | None]:
        """`guard` asks about one duplicate at a time, which would cost a query each."""
        keys = [self._keys[place] for place in places if place not in self.ids]
        if len(keys) == 1:
            return {}
        reply = self._adapter.client.check(
            user,
            keys,
            namespace=self._adapter.host.namespace,
            window=self._adapter.settings.window,
            include_originals=True,
        )
        ids = [original.receipt for original in reply.originals]
        found = self._store.fetch(ids)
        return {row_id: found.get(row_id) for row_id in ids}

    def _holds(self, row: R, place: int) -> bool:
        return self._store.stands_for(row, self._rows[place])

    def _fetch(self, ids: Iterable[str]) -> dict[str, R] | None:
        try:
            return self._store.fetch(ids)
        except Exception as error:
            self._log.warning("dedup-oracle: could not read the store: %s", type(error).__name__)
            return None
