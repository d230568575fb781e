"""Adds, updates and deletes, none of which may take a text from a memory that shares its row."""

from collections.abc import Callable
from datetime import datetime, timezone
from typing import Any

from agent_memory_server.utils.recency import generate_memory_hash

from .. import OracleError, Record, content_hash
from .._adapters.settings import Adapter
from .._adapters.store import with_locks
from .._adapters.threads import Wait
from .._adapters.write import Write
from ._shared_ids import id_of, marks_of, with_marks
from ._store import TIMES, Records, latest_times


class Writes:
    """One call of the back end, in a thread of its own."""

    def __init__(self, adapter: Adapter, inner: Any, wait: Wait) -> None:
        self._adapter = adapter
        self._inner = inner
        self._wait = wait
        self._store = Records(adapter, inner, wait)

    def add(self, memories: list[Any]) -> list[str]:
        """Returns the original's id in each duplicate's position."""

        def insert(rows: list[Any]) -> None:
            self._wait(self._inner.add_memories(rows))

        ids = self._write(memories, insert)
        return [ids[place] for place in sorted(ids)]

    def update(self, memories: list[Any]) -> int:
        """After an extraction the server updates even a skipped memory, which would store it."""
        counts: list[int] = []

        def insert(rows: list[Any]) -> None:
            counts.append(self._wait(self._inner.update_memories(rows)))

        self._write(memories, insert)
        return sum(counts)

    def delete(self, ids: list[str], spare_shared: bool) -> int:
        counts: list[int] = []

        def delete_locked(locked: list[str]) -> None:
            if spare_shared:
                shared = {row.id for row in self._store.fetch(locked).values() if marks_of(row)}
                locked = [row_id for row_id in locked if row_id not in shared]
            if locked:
                counts.append(self._wait(self._inner.delete_memories(locked)))

        with_locks(self._adapter, ids, delete_locked)
        return sum(counts)

    def touch(self, row: Any) -> None:
        copy = row.model_copy(update=dict.fromkeys(TIMES, datetime.now(timezone.utc)))
        try:
            self._store.refresh([(row, [copy])])
        except Exception as error:
            cause = type(error).__name__
            self._adapter.host.log.warning("dedup-oracle: could not refresh a row: %s", cause)

    def _write(self, memories: list[Any], insert: Callable[[list[Any]], None]) -> dict[int, str]:
        def insert_places(places: list[int]) -> list[str]:
            rows = [memories[place] for place in places]
            try:
                taken = self._store.fetch(row.id for row in rows)
            except Exception as error:
                cause = type(error).__name__
                self._adapter.host.log.warning("dedup-oracle: could not read the store: %s", cause)
                taken = {}
            if new := [row for row in rows if row.id not in taken]:
                insert(new)
            if taken:
                with_locks(self._adapter, taken, lambda ids: replace(rows, ids))
            return [row.id for row in rows]

        def replace(rows: list[Any], ids: list[str]) -> None:
            stored = self._store.fetch(ids)
            busy = {memory.id for memory in memories}
            insert([self._succeed(stored.get(row.id), row, busy) for row in rows if row.id in ids])

        write = Write(self._adapter, self._store, memories, insert_places)
        write.run()
        return write.ids

    def _succeed(self, old: Any, new: Any, busy: set[str]) -> Any:
        """Returns `new` as it should be stored in place of `old`."""
        marks = marks_of(old) if old else []
        if marks and self._store.stands_for(old, new):
            return with_marks(new, marks).model_copy(update=latest_times([old, new]))
        for index, mark in enumerate(marks):
            heir_id = id_of(mark)
            # An id with a row of its own has been given another text since.
            if heir_id != old.id and not self._store.fetch([heir_id]):
                heir_id = id_of("") if heir_id in busy else heir_id
                self._hand_over(with_marks(old, marks[index + 1 :]), heir_id)
                break
        return with_marks(new, []) if old else new

    def _hand_over(self, old: Any, heir_id: str) -> None:
        """Keeps the old text under the id of a memory that was skipped for it."""
        heir = old.model_copy(update={"id": heir_id, "memory_hash": generate_memory_hash(old)})
        self._wait(self._inner.add_memories([heir]))
        client, namespace = self._adapter.client, self._adapter.host.namespace
        user, key = self._store.user(heir), self._store.key(heir)
        try:
            if client.forget(user, [key], namespace=namespace) == [True]:
                record = Record(content_hash(key), datetime.now(timezone.utc), heir_id)
                client.import_records(user, [record], namespace=namespace)
        except (OracleError, ValueError) as error:
            self._adapter.host.log.info("dedup-oracle: a row was not recorded: %s", error)
