"""Follows one `add` through mem0's parts, and skips the equal memories that it would store.

mem0 reports success when its LLM's answer is garbled, or when only some facts could be embedded or
stored. Such an add must not be recorded, or its retry would be skipped.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from .._adapters.settings import Adapter
from .._adapters.store import with_locks
from .._adapters.wrapping import Call, Patches, require_attribute, require_method
from .._adapters.write import Write
from ._store import Points, Row, needs_locks


@dataclass
class Attempt:
    adapter: Adapter
    store: Points
    # The stored rows that the LLM was shown, and so may have left out of its answer.
    shown: list[Row] = field(default_factory=list)
    # None if the answer could not be understood.
    extracted: list[str] | None = field(default_factory=list)
    # By the id that mem0 gave each memory: the row that holds it.
    stored: dict[str, Row] = field(default_factory=dict)
    skipped: dict[str, Row] = field(default_factory=dict)

    @property
    def restated(self) -> list[Row]:
        """mem0 itself skips a fact that is among the rows shown."""
        return [row for row in self.shown if row.text in (self.extracted or ())]

    @property
    def complete(self) -> bool:
        held = {row.text for row in (*self.shown, *self.stored.values())}
        return self.extracted is not None and held.issuperset(self.extracted)


# mem0's async methods pass their context on to the threads that they use.
_current: ContextVar[Attempt | None] = ContextVar("dedup_oracle_mem0_attempt", default=None)


@contextmanager
def running(attempt: Attempt) -> Iterator[None]:
    token = _current.set(attempt)
    try:
        yield
    finally:
        _current.reset(token)


def watch_parts(patches: Patches, adapter: Adapter, memory: Any) -> None:
    from mem0.memory import utils

    require_method(utils, "extract_json")
    require_method(utils, "remove_code_blocks")
    store, history = require_attribute(memory, "vector_store"), require_attribute(memory, "db")
    require_method(store, "get", "vector_id")
    require_method(store, "update", "vector_id", "vector", "payload")
    patches.wrap(store, "insert", _insert, "vectors", "payloads", "ids")
    patches.wrap(store, "search", _search)
    patches.wrap(require_attribute(memory, "llm"), "generate_response", _generate)
    patches.wrap(history, "add_history", _add_history, "memory_id")
    patches.wrap(history, "batch_add_history", _batch_add_history, "records")
    if needs_locks(store):
        patches.wrap(store, "update", partial(_locked, adapter), "vector_id")
        patches.wrap(store, "delete", partial(_locked, adapter), "vector_id")


def _insert(call: Call) -> Any:
    if (attempt := _current.get()) is None:
        return call.run()
    rows = [Row(*pair) for pair in zip(call["ids"], call["payloads"], strict=True)]

    def insert(places: list[int]) -> list[str]:
        names = ("vectors", "payloads", "ids")
        call.run(**{name: [call[name][place] for place in places] for name in names})
        return [rows[place].id for place in places]

    try:
        write = Write(attempt.adapter, attempt.store, rows, insert)
    except (TypeError, ValueError) as error:
        attempt.adapter.host.log.warning(
            "dedup-oracle: writing unchecked: %s", type(error).__name__
        )
        attempt.extracted = None
        return call.run()
    write.run()
    for place, row in write.stored.items():
        attempt.stored[rows[place].id] = row
        # After a failed batch mem0 tries each row again, and one may then be its own original.
        if row.id != rows[place].id:
            attempt.skipped[rows[place].id] = rows[place]
    return None


def _search(call: Call) -> Any:
    points = call.run()
    if attempt := _current.get():
        attempt.shown += map(Row.of, points or ())
    return points


def _generate(call: Call) -> Any:
    answer = call.run()
    arguments = call.arguments
    wants_json = arguments.get("response_format") or arguments.get("kwargs", {}).get(
        "response_format"
    )
    if wants_json and (attempt := _current.get()):
        attempt.extracted = _facts_in(answer)
    return answer


def _facts_in(answer: Any) -> list[str] | None:
    from mem0.memory.utils import extract_json, remove_code_blocks

    text = remove_code_blocks(answer)
    for candidate in (text, extract_json(text)):
        try:
            facts = [fact["text"] for fact in json.loads(candidate, strict=False)["memory"]]
        except (KeyError, RecursionError, TypeError, ValueError):
            continue
        return list(filter(None, facts)) if all(isinstance(f, str) for f in facts) else None
    return None


def _is_skipped(memory_id: str) -> bool:
    attempt = _current.get()
    return attempt is not None and memory_id in attempt.skipped


def _add_history(call: Call) -> Any:
    return None if _is_skipped(call["memory_id"]) else call.run()


def _batch_add_history(call: Call) -> Any:
    return call.run(records=[r for r in call["records"] if not _is_skipped(r["memory_id"])])


def _locked(adapter: Adapter, call: Call) -> Any:
    results: list[Any] = []
    with_locks(adapter, [str(call["vector_id"])], lambda _: results.append(call.run()))
    return results[0]
