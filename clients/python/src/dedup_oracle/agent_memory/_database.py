"""The back end that the server sees. It wraps, as a back end's methods may call each other."""

import inspect
import sys
from typing import Any

from agent_memory_server.memory_vector_db import MemoryVectorDatabase
from agent_memory_server.models import MemoryRecordResults

from .._adapters.search import Search
from .._adapters.settings import Adapter
from .._adapters.threads import in_thread
from ._factory import HASH_CHECK, MERGERS, OVERWRITER
from ._writes import Writes

# The most that Redis's query engine returns by default.
_MAX_HITS = 10_000
_SEARCH = inspect.signature(MemoryVectorDatabase.search_memories)


class DedupDatabase(MemoryVectorDatabase):  # type: ignore[misc]
    def __init__(self, adapter: Adapter, inner: Any) -> None:
        self._adapter = adapter
        self._inner = inner

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_inner"), name)

    async def add_memories(self, memories: list[Any]) -> list[str]:
        return await in_thread(lambda wait: Writes(self._adapter, self._inner, wait).add(memories))

    async def update_memories(self, memories: list[Any]) -> int:
        return await in_thread(
            lambda wait: Writes(self._adapter, self._inner, wait).update(memories)
        )

    async def delete_memories(self, memory_ids: list[str]) -> int:
        # To overwrite an id the server deletes and then adds. A shared row is left for the add,
        # which keeps its text for the other ids.
        spare_shared = _caller() == OVERWRITER
        return await in_thread(
            lambda wait: Writes(self._adapter, self._inner, wait).delete(memory_ids, spare_shared)
        )

    async def count_memories(self, *args: Any, **kwargs: Any) -> Any:
        return await self._inner.count_memories(*args, **kwargs)

    async def list_memories(self, *args: Any, **kwargs: Any) -> Any:
        """Lists every copy, since callers delete and forget what is listed."""
        is_hash_check = _caller() == HASH_CHECK
        results = await self._inner.list_memories(*args, **kwargs)
        # The server skips a repeat within a session itself, but leaves the original's age.
        if is_hash_check and results.memories:
            original = results.memories[0]
            await in_thread(lambda wait: Writes(self._adapter, self._inner, wait).touch(original))
        return results

    async def search_memories(self, *args: Any, **kwargs: Any) -> Any:
        """`offset` counts distinct hits, so each page is cut from a search that starts at 0."""
        # The server's own merging deletes what it finds, and must find every copy.
        if _caller() in MERGERS:
            return await self._inner.search_memories(*args, **kwargs)
        options = dict(zip(list(_SEARCH.parameters)[1:], args, strict=False), **kwargs)
        start = options.pop("offset", _SEARCH.parameters["offset"].default)
        end = start + options.pop("limit", _SEARCH.parameters["limit"].default)
        # One hit more shows whether there is a next page.
        wanted = end + (end != _MAX_HITS)
        search = Search[Any](self._adapter.host, wanted, _MAX_HITS, lambda hit: hit.text, _owner)
        while search.size is not None:
            try:
                results = await self._inner.search_memories(**options, limit=search.size, offset=0)
            except Exception as error:
                search.fail(error)
            else:
                search.take(results.memories)
        return MemoryRecordResults(
            memories=search.hits[start:end],
            total=min(len(search.hits), end),
            next_offset=end if len(search.hits) > end else None,
        )


def _owner(hit: Any) -> tuple[Any, ...]:
    return hit.user_id, hit.namespace, hit.event_date


def _caller() -> str:
    """The function that awaits the method. The server passes nothing else that shows its aim."""
    frame = sys._getframe(1).f_back
    return frame.f_code.co_name if frame else ""
