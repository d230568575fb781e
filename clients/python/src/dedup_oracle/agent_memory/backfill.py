"""`dedup-oracle-agent-memory`: brings the rows of an agent-memory-server under dedup."""

import argparse
import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from .._adapters import command
from .._adapters.settings import Adapter
from .._adapters.store import Store
from .._adapters.survey import Found, SetupError, Source, list_all
from .._adapters.threads import Wait
from .._adapters.wrapping import Unrecognised
from ._factory import HOST, create_inner, require_known_server

__all__ = ["main"]


def main(argv: list[str] | None = None) -> int:
    epilog = "Run it with the server's own variables, or beside its .env."
    options = command.new_parser(HOST, epilog).parse_args(argv)
    return command.run(HOST, options, _open, lambda: command.require("dotenv").load_dotenv(".env"))


@contextmanager
def _open(_: argparse.Namespace, adapter: Adapter) -> Iterator[Source[Any]]:
    factory = command.require("agent_memory_server.memory_vector_db_factory")

    async def create() -> Any:
        return create_inner(factory.create_embeddings())

    with closing(asyncio.new_event_loop()) as loop:
        try:
            inner = loop.run_until_complete(create())
            require_known_server(inner)
        except (TypeError, Unrecognised) as error:
            raise SetupError(f"{HOST.name} is not recognised: {error}") from None
        yield _Records(adapter, inner, loop.run_until_complete)


class _Records(Source[Any]):
    description = "the server's back end"

    def __init__(self, adapter: Adapter, inner: Any, wait: Wait) -> None:
        from ._store import Records

        self._inner = inner
        self._wait = wait
        self._store = Records(adapter, inner, wait)
        self._rows: dict[str, list[Any]] = defaultdict(list)

    def count_by_part(self) -> dict[Any, int]:
        for row in list_all(lambda n: self._wait(self._inner.list_memories(limit=n)).memories):
            self._rows[self._store.user(row)].append(row)
        return {user: len(rows) for user, rows in sorted(self._rows.items())}

    def user(self, part: Any) -> str:
        return str(part)

    def store(self, part: Any) -> Store[Any]:
        return self._store

    def rows(self, part: Any) -> Iterator[Found[Any] | None]:
        for row in self._rows.pop(part):
            yield Found(row, row.created_at.astimezone()) if row.id and row.text else None

    def export(self, part: Any, rows: list[Any]) -> dict[str, Any]:
        scores = {"dist", "score", "score_type"}
        return {row.id: row.model_dump(mode="json", exclude=scores) for row in rows}

    def delete(self, part: Any, ids: list[str]) -> None:
        # Redis Cluster refuses to delete keys of several slots at once.
        for row_id in ids:
            self._wait(self._inner.delete_memories([row_id]))

    def restore(self, part: Any, row_id: str, exported: Any) -> None:
        record = command.require("agent_memory_server.models").MemoryRecord(**exported)
        self._wait(self._inner.add_memories([record]))
