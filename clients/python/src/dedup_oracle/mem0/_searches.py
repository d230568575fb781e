"""Distinct search hits. They are chosen before mem0's reranker, which then gets a full list."""

from typing import Any

from .._adapters.search import Search
from .._adapters.wrapping import Call
from ._store import HOST

# mem0 asks its store for four times as many, and most stores stop at 10,000.
_MAX_HITS = 2_500


def search(call: Call) -> Any:
    widening = _start(call)
    while widening.size is not None:
        try:
            widening.take(call.run(limit=widening.size))
        except Exception as error:
            widening.fail(error)
    return widening.hits[: call["limit"]]


async def search_async(call: Call) -> Any:
    widening = _start(call)
    while widening.size is not None:
        try:
            widening.take(await call.run(limit=widening.size))
        except Exception as error:
            widening.fail(error)
    return widening.hits[: call["limit"]]


def _start(call: Call) -> Search[dict[str, Any]]:
    return Search(HOST, call["limit"], _MAX_HITS, lambda hit: str(hit["memory"]), _owner)


def _owner(hit: dict[str, Any]) -> tuple[str, ...]:
    fields = {**(hit.get("metadata") or {}), **hit}
    return tuple(str(fields.get(name)) for name in ("user_id", "agent_id", "actor_id", "app_id"))
