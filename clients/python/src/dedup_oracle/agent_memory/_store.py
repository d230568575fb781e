"""agent-memory-server's rows, through the back end that the adapter wraps."""

from collections.abc import Iterable
from datetime import datetime, timezone
from typing import Any

from agent_memory_server.filters import Id
from agent_memory_server.memory_vector_db import RedisVLMemoryVectorDatabase

from .._adapters.settings import Adapter
from .._adapters.store import NO_USER, Store, marked, with_locks
from .._adapters.threads import Wait
from ._shared_ids import marks_after

# The server ranks and forgets by created_at, so the original needs its copy's to last as long.
TIMES = ("created_at", "updated_at", "last_accessed")
# Redis matches an id in any case, so a look-up may find others too.
_ROWS_AN_ID = 16
# The server sets topics and entities in the background, which a rewrite of the row could undo.
# ARGV is the text, then triples of an operation, a field and a value.
_REFRESH_SCRIPT = """
if redis.call('HGET', KEYS[1], 'text') ~= ARGV[1] then return 0 end
for i = 2, #ARGV, 3 do
  local field, value = ARGV[i + 1], ARGV[i + 2]
  local old = redis.call('HGET', KEYS[1], field) or ''
  if ARGV[i] == 'max' then
    if (tonumber(old) or 0) < tonumber(value) then redis.call('HSET', KEYS[1], field, value) end
  elseif not string.find(',' .. old .. ',', ',' .. value .. ',', 1, true) then
    redis.call('HSET', KEYS[1], field, old == '' and value or old .. ',' .. value)
  end
end
return 1
"""


class Records(Store[Any]):
    """A row is one of the server's `MemoryRecord`s."""

    def __init__(self, adapter: Adapter, inner: Any, wait: Wait) -> None:
        self._adapter = adapter
        self._inner = inner
        self._wait = wait

    def user(self, row: Any) -> str:
        return str(row.user_id or NO_USER)

    def key(self, row: Any) -> str:
        kind = getattr(row.memory_type, "value", row.memory_type)
        # The server rebuilds a session's history from its messages.
        per_session = self._adapter.settings.per_session or kind == "message"
        marks = {
            "user_id": row.user_id,
            "namespace": row.namespace,
            "memory_type": kind,
            "event_date": row.event_date and _timestamp(row.event_date),
            "session_id": per_session and row.session_id,
        }
        return marked(row.text, {name: value for name, value in marks.items() if value})

    def fetch(self, ids: Iterable[str]) -> dict[str, Any]:
        return self._wait(_fetch(self._inner, list(dict.fromkeys(ids))))

    def refresh(self, duplicates: list[tuple[Any, list[Any]]]) -> set[str]:
        copies = {original.id: rows for original, rows in duplicates}
        unrefreshed = set(copies)

        def refresh_locked(ids: list[str]) -> None:
            for row in self.fetch(ids).values():
                if self.stands_for(row, copies[row.id][0]) and self._merge(row, copies[row.id]):
                    unrefreshed.remove(row.id)

        with_locks(self._adapter, copies, refresh_locked)
        return unrefreshed

    def _merge(self, original: Any, copies: list[Any]) -> bool:
        """The original takes all by which a search or a policy could have chosen a copy."""
        rows = [original, *copies]
        times = latest_times(rows)
        pinned = any(row.pinned for row in rows)
        tags = {
            name: [tag for row in rows for tag in getattr(row, name) or ()]
            for name in ("topics", "entities")
        }
        tags["extracted_from"] = [*(original.extracted_from or ()), *marks_after(original, copies)]
        tags = {name: list(dict.fromkeys(values)) for name, values in tags.items()}
        if type(self._inner) is not RedisVLMemoryVectorDatabase:
            merged = original.model_copy(update={**times, **tags, "pinned": pinned})
            return bool(self._wait(self._inner.update_memories([merged])))
        steps = [("max", name, repr(_timestamp(time))) for name, time in times.items()]
        steps.append(("max", "pinned", str(int(pinned))))
        steps += [("add", name, tag) for name, values in tags.items() for tag in values]
        arguments = [original.text, *(word for step in steps for word in step)]
        return bool(self._wait(_run_script(self._inner.index, original.id, arguments)))


def latest_times(rows: list[Any]) -> dict[str, datetime]:
    return {name: max((getattr(row, name) for row in rows), key=_timestamp) for name in TIMES}


async def _fetch(inner: Any, ids: list[str]) -> dict[str, Any]:
    """Asks for one id at a time, as the server does: a back end may know no other filter."""
    found: dict[str, Any] = {}
    for row_id in filter(None, ids):
        results = await inner.list_memories(id=Id(eq=row_id), limit=_ROWS_AN_ID)
        found |= {row.id: row for row in results.memories if row.id == row_id}
    return found


async def _run_script(index: Any, row_id: str, arguments: list[str]) -> Any:
    return await index.client.eval(_REFRESH_SCRIPT, 1, index.key(row_id), *arguments)


def _timestamp(time: datetime) -> float:
    """Reads a time without a zone as the default back end does."""
    return time.astimezone(timezone.utc).timestamp()
