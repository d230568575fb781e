"""Follows one request or extraction through MemOS's threads, to learn whether all of it worked.

MemOS answers "success" when its LLM, embedder or store has failed. Such work must not be
recorded, or its retry would be skipped.
"""

import json
import re
import secrets
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from .._adapters.wrapping import Call, Patches, is_a, require_attribute
from ._rows import Row

_CONTEXT_KEY = "dedup_oracle_attempt"
_JSON_START = re.compile(r'\{|\[\s*[]{"]|\bnull\b')


@dataclass
class Attempt:
    # True in a sync request, whose raw nodes are there to stay.
    keeps_raw: bool = False
    after_write: Callable[["Attempt"], None] | None = None
    complete: bool = True
    rows: list[Row] = field(default_factory=list)

    def wrote(self, rows: list[Row], complete: bool) -> None:
        self.rows += rows
        if not complete:
            self.complete = False
        if self.after_write is not None:
            self.after_write(self)


# One for each thread that is in a request. MemOS's context holds only the key, because its pooled
# threads keep a context after its request has ended.
_running: dict[str, Attempt] = {}
_handed_over = threading.local()


@contextmanager
def running(attempt: Attempt) -> Iterator[None]:
    """MemOS passes its own request context to its worker threads, but no other variable."""
    from memos.context.context import RequestContext, get_current_context, set_request_context

    outer = get_current_context()
    inner = get_current_context() or RequestContext()
    key = secrets.token_hex(8)
    inner.set(_CONTEXT_KEY, key)
    _running[key] = attempt
    set_request_context(inner)
    try:
        yield
    finally:
        set_request_context(outer)
        del _running[key]


def hand_over(attempt: Attempt, items: list[Any]) -> None:
    """Ties the attempt to this thread's next write, if that is of these items."""
    _handed_over.next = (attempt, {item.id for item in items})


def for_write(rows: list[Row]) -> Attempt:
    attempt, ids = vars(_handed_over).pop("next", (None, ()))
    if isinstance(attempt, Attempt) and all(row.id in ids for row in rows):
        return attempt
    return _current() or Attempt()


def note_failure() -> None:
    """A failure in a thread without context could be any attempt's."""
    attempt = _current()
    for affected in [attempt] if attempt else _running.copy().values():
        affected.complete = False


def watch_reader(patches: Patches, reader: Any) -> None:
    from memos.context import context

    for name in ("RequestContext", "get_current_context", "set_request_context"):
        require_attribute(context, name)
    patches.wrap(require_attribute(reader, "embedder"), "embed", _watch)
    patches.wrap(require_attribute(reader, "llm"), "generate", _watch_llm, "messages")
    for part in vars(reader).values():
        if is_a(part, "BaseLLM"):
            patches.wrap(part, "generate", _watch_llm, "messages")
    patches.wrap(reader, "_get_llm_response", _watch_extraction, "mem_str")


def _current() -> Attempt | None:
    from memos.context.context import get_current_context

    context = get_current_context()
    return _running.get(context.get(_CONTEXT_KEY)) if context else None


def _watch(call: Call) -> Any:
    try:
        return call.run()
    except Exception:
        note_failure()
        raise


def _watch_llm(call: Call) -> Any:
    """MemOS takes a bad answer about preferences, tools or an image for "there are none"."""
    answer = _watch(call)
    if not answer or ("JSON" in str(call["messages"]) and not _has_whole_json(str(answer))):
        note_failure()
    return answer


def _has_whole_json(answer: str) -> bool:
    answer = answer.rpartition("</think>")[2]
    if (start := _JSON_START.search(answer)) is None:
        return False
    try:
        json.JSONDecoder(strict=False).raw_decode(answer, start.start())
    except (RecursionError, ValueError):
        return False
    return True


def _watch_extraction(call: Call) -> Any:
    """For an answer that it cannot parse, MemOS stores nothing, or the text that it sent."""
    answer = _watch(call)
    understood = isinstance(answer, Mapping) and ("memory list" in answer or "value" in answer)
    if not understood or _is_fallback(answer, call["mem_str"]):
        note_failure()
    return answer


def _is_fallback(answer: Mapping[str, Any], text: str) -> bool:
    fallback = {"key": text[:10], "memory_type": "UserMemory", "value": text, "tags": []}
    return answer.get("memory list") == [fallback] and answer.get("summary") == text
