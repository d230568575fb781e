"""Dedup at `MemoryManager.add`. Nothing is skipped until its original is found in the store."""

import logging
import threading
from typing import Any

from .._adapters.settings import Adapter
from .._adapters.wrapping import Call
from .._adapters.write import Write
from . import _attempts
from ._rows import Row
from ._store import Cube

_log = logging.getLogger(__package__)


class Memories:
    def __init__(self, adapter: Adapter, store: Any) -> None:
        self._adapter = adapter
        self._store = store
        self._last_add = threading.local()

    def add(self, call: Call) -> Any:
        """Returns what MemOS would, but with the original's id in each duplicate's position."""
        items = list(call["memories"] or ())
        if not call["use_batch"]:
            return _add_feedback(call, items)

        def insert(places: list[int]) -> Any:
            return call.run(memories=[items[place] for place in places])

        try:
            rows = [Row.of_item(item) for item in items]
            cube = Cube(self._store, call["user_name"], self._adapter.settings.per_session)
            write = Write(self._adapter, cube, rows, insert)
        except Exception as error:
            _log.warning("dedup-oracle: writing unknown items unchecked: %s", type(error).__name__)
            _attempts.note_failure()
            return call.run(memories=items)
        attempt = _attempts.for_write(rows)

        def may_share(row: Row) -> bool:
            # MemOS archives what `merged_from` names, and that may be the original.
            own_row = (row.is_raw and not attempt.keeps_raw) or row.field("merged_from")
            return row.can_be_shared and not own_row

        try:
            write.run(may_share)
        except Exception:
            attempt.wrote([], complete=False)
            raise
        self._repoint(items, write.originals)
        # MemOS gives no id for the types that it does not store.
        places = sorted(write.ids)
        stored = [write.stored[place] for place in places if place in write.stored]
        attempt.wrote(stored, complete=len(stored) == len(places))
        return [write.ids[place] for place in places]

    def _repoint(self, items: list[Any], originals: dict[int, Row]) -> None:
        """MemOS goes on to use the items' own ids, in events and in edges from a file's chunks.

        The chunks come in the add that follows their facts.
        """
        replaced = {items[place].id: row.id for place, row in originals.items()}
        replaced_facts = getattr(self._last_add, "replaced", {})
        self._last_add.replaced = replaced
        for metadata in (item.metadata for item in items):
            if summary_ids := getattr(metadata, "summary_ids", None):
                metadata.summary_ids = [replaced_facts.get(old, old) for old in summary_ids]
            for link in ("preceding_id", "following_id"):
                if original := replaced.get(getattr(metadata, link, None)):
                    setattr(metadata, link, original)
        for place, row in originals.items():
            items[place].id = row.id


def _add_feedback(call: Call, items: list[Any]) -> list[str]:
    """Feedback archives the row that it replaces, which could be the original: it keeps its own.

    Its caller zips the ids with the items, though MemOS lists them as its threads finish.
    """
    places = {item.id: place for place, item in enumerate(items)}
    return sorted(call.run(memories=items), key=lambda node_id: places.get(node_id, len(items)))
