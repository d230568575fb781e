"""Removes a row's copies. At every step a text is in the store, and a removed row in the file."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic

from .backups import Backup, Saved
from .settings import Adapter
from .store import R
from .survey import Copy, Source

_ROWS_A_STEP = 500


@dataclass
class Pruner(Generic[R]):
    adapter: Adapter
    source: Source[R]
    backup: Backup
    on_rows: Callable[[int], object]
    pruned: int = 0

    def prune(self, part: Any, copies: list[Copy]) -> list[Copy]:
        """Returns the copies that are left. The one kept then has the time of the newest."""
        if not (settled := [copy for copy in copies if copy.is_settled]):
            return copies
        kept = next((copy for copy in settled if copy.can_be_original), settled[0])
        extra = [copy.id for copy in settled if copy is not kept]
        removed: set[str] = set()
        for start in range(0, len(extra), _ROWS_A_STEP):
            step = extra[start : start + _ROWS_A_STEP]
            removed |= self._remove(part, kept.id, step)
            self.on_rows(len(step))
        self.pruned += len(removed)
        newest = max(copy.created_at for copy in copies if copy is kept or copy.id in removed)
        left = [copy for copy in copies if copy is not kept and copy.id not in removed]
        return [kept._replace(created_at=newest), *left]

    def _remove(self, part: Any, kept_id: str, ids: list[str]) -> set[str]:
        store = self.source.store(part)
        # The host may be running, so the survey's word is not enough.
        rows = store.fetch([kept_id, *ids])
        if (kept := rows.pop(kept_id, None)) is None:
            return set()
        same = [row for row in rows.values() if store.stands_for(kept, row)]
        exported = self.source.export(part, same)
        if not exported:
            return set()
        host = self.adapter.host
        self.backup.save([Saved(host.name, part, *entry) for entry in exported.items()])
        try:
            if store.refresh([(kept, [rows[row_id] for row_id in exported])]):
                return set()
        except Exception:
            # Some stores raise for a row that has just been deleted.
            if store.fetch([kept_id]):
                raise
            return set()
        # The oracle may name a copy as the original, and an import would not replace that.
        self.adapter.client.forget(store.user(kept), [store.key(kept)], namespace=host.namespace)
        self.source.delete(part, list(exported))
        left = store.fetch([kept_id, *exported])
        removed = {row_id for row_id in exported if row_id not in left}
        if kept_id in left and store.stands_for(left[kept_id], kept):
            return removed
        # Another process took the kept row meanwhile, and may have counted on these.
        for row_id in removed:
            self.source.restore(part, row_id, exported[row_id])
        return set()
