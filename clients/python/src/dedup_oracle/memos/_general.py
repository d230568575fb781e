"""Dedup in a `general_text` cube, which keeps each text as it is given in a Qdrant collection."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import partial
from typing import Any

from .._adapters.settings import Adapter
from .._adapters.store import Store, marked
from .._adapters.survey import LONG_AGO
from .._adapters.wrapping import Call, Patches, is_a, require_attribute, require_method
from .._adapters.write import Write
from ._rows import Row

_KIND_FIELDS = ("type", "source", "visibility")


def is_general(memory: Any) -> bool:
    return is_a(memory, "GeneralTextMemory")


def wrap_general(patches: Patches, adapter: Adapter, memory: Any) -> None:
    vector_db = require_attribute(memory, "vector_db")
    require_method(vector_db, "get_by_ids", "ids")
    require_method(require_attribute(vector_db, "client"), "set_payload", "key")
    patches.wrap(memory, "add", partial(_add, adapter, memory), "memories")


def row_of(payload: Mapping[str, Any]) -> Row:
    return Row(str(payload["id"]), payload["memory"], payload["metadata"], has_embedding=True)


def time_of(row: Row) -> datetime:
    """The only time that such a row has."""
    try:
        return datetime.fromisoformat(row.metadata["updated_at"]).astimezone()
    except (KeyError, OverflowError, TypeError, ValueError):
        return LONG_AGO


class Collection(Store[Row]):
    def __init__(self, vector_db: Any, per_session: bool) -> None:
        self._vector_db = vector_db
        self._per_session = per_session
        self.name = str(vector_db.config.collection_name)

    def user(self, row: Row) -> str:
        return self.name

    def key(self, row: Row) -> str:
        marks = {name: value for name in _KIND_FIELDS if (value := row.field(name))}
        per_session = self._per_session or marks.get("visibility") == "session"
        return marked(row.key(self.name, per_session), {"general_text": marks})

    def stands_for(self, original: Row, copy: Row) -> bool:
        return original.is_active and super().stands_for(original, copy)

    def fetch(self, ids: Iterable[str]) -> dict[str, Row]:
        return {str(item.id): row_of(item.payload) for item in self._vector_db.get_by_ids([*ids])}

    def refresh(self, duplicates: list[tuple[Row, list[Row]]]) -> set[str]:
        for original, copies in duplicates:
            if (newest := max([original, *copies], key=time_of)) is not original:
                # MemOS's own update writes back a whole row, which could undo an edit.
                time = {"updated_at": newest.metadata["updated_at"]}
                self._vector_db.client.set_payload(self.name, time, [original.id], key="metadata")
        return set()


def _add(adapter: Adapter, memory: Any, call: Call) -> None:
    from memos.memories.textual.item import TextualMemoryItem

    items = [TextualMemoryItem(**m) if isinstance(m, dict) else m for m in call["memories"]]

    def insert(places: list[int]) -> list[str]:
        call.run(memories=[items[place] for place in places])
        return [items[place].id for place in places]

    try:
        rows = [Row.of_item(item) for item in items]
        collection = Collection(memory.vector_db, adapter.settings.per_session)
        write = Write(adapter, collection, rows, insert)
    except Exception as error:
        cause = type(error).__name__
        adapter.host.log.warning("dedup-oracle: writing unknown items unchecked: %s", cause)
        call.run(memories=items)
        return
    write.run(lambda row: row.is_active)
    # This add returns nothing, so the items are where a caller finds the ids.
    for place, original in write.originals.items():
        items[place].id = original.id
