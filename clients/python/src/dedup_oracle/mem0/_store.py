"""mem0's rows, and the rule for which memories may share one."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from typing import Any

from .._adapters.settings import Adapter, Host
from .._adapters.store import NO_USER, Store, marked, with_locks
from .._adapters.survey import LONG_AGO
from .._adapters.wrapping import is_a

# mem0 searches and deletes by run_id as it does by user_id, so runs share rows only if asked to.
HOST = Host("mem0", "mem0", "MEM0_DEDUP_", logging.getLogger(__package__), "session")

# A search may filter on any other field, so one row cannot serve two of its values.
_NOT_IN_KEY = ("data", "hash", "text_lemmatized", "created_at", "updated_at")


@dataclass(frozen=True)
class Row:
    id: str
    payload: Mapping[str, Any]

    @classmethod
    def of(cls, point: Any) -> "Row":
        return cls(str(point.id), dict(point.payload or {}))

    @property
    def text(self) -> str:
        text = self.payload.get("data")
        return text if isinstance(text, str) else ""

    def time(self, name: str) -> datetime:
        try:
            return datetime.fromisoformat(self.payload[name].replace("Z", "+00:00")).astimezone()
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
            return LONG_AGO

    def stated_now(self) -> "Row":
        now = datetime.now(timezone.utc).isoformat()
        return replace(self, payload={**self.payload, "updated_at": now})


def user_of(fields: Mapping[str, Any]) -> str:
    return str(fields.get("user_id") or fields.get("agent_id") or fields.get("run_id") or NO_USER)


def collection_of(memory: Any) -> str:
    return f"{memory.config.vector_store.provider}/{memory.collection_name}"


def needs_locks(vector_store: Any) -> bool:
    """Qdrant can set one field. Other stores write back a whole row, which could undo an edit."""
    return not is_a(vector_store, "Qdrant")


class Points(Store[Row]):
    overwrites = False

    def __init__(self, adapter: Adapter, memory: Any) -> None:
        self._adapter = adapter
        self._memory = memory

    def user(self, row: Row) -> str:
        return user_of(row.payload)

    def key(self, row: Row) -> str:
        marks = {k: v for k, v in row.payload.items() if k not in _NOT_IN_KEY and v is not None}
        # Without a user or an agent, the run is all that tells whose memory it is.
        if not self._adapter.settings.per_session and marks.keys() & {"user_id", "agent_id"}:
            marks.pop("run_id", None)
        return marked(row.text, {"collection": collection_of(self._memory), "fields": marks})

    def fetch(self, ids: Iterable[str]) -> dict[str, Row]:
        found = {}
        for row_id in dict.fromkeys(ids):
            try:
                point = self._memory.vector_store.get(vector_id=row_id)
            except LookupError:
                # As some stores say that there is no such row.
                continue
            if point is not None and point.payload:
                found[row_id] = Row(row_id, dict(point.payload))
        return found

    def refresh(self, duplicates: list[tuple[Row, list[Row]]]) -> set[str]:
        unrefreshed = set()
        for original, copies in duplicates:
            newest = max([original, *copies], key=lambda row: row.time("updated_at"))
            if newest is not original and not self._set_time(
                original, newest.payload["updated_at"]
            ):
                unrefreshed.add(original.id)
        return unrefreshed

    def _set_time(self, original: Row, time: str) -> bool:
        vector_store = self._memory.vector_store
        if not needs_locks(vector_store):
            vector_store.update(vector_id=original.id, payload={"updated_at": time})
            return True
        # Some stores lose a row's vector if an update has none.
        vector = self._memory.embedding_model.embed(original.text, "update")
        # The adapter's own wrapper would wait for the lock that is held here.
        update = getattr(vector_store.update, "__wrapped__", vector_store.update)
        refreshed: list[str] = []

        def rewrite(ids: list[str]) -> None:
            for row in self.fetch(ids).values():
                if self.stands_for(row, original):
                    payload = {**row.payload, "updated_at": time}
                    update(vector_id=row.id, vector=vector, payload=payload)
                    refreshed.append(row.id)

        with_locks(self._adapter, [original.id], rewrite)
        return bool(refreshed)
