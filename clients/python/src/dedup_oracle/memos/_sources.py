"""MemOS's existing rows, as the backfill sees them: a graph database, or a `general_text` cube."""

from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from functools import cached_property
from typing import Any

from .. import content_hash
from .._adapters.store import Store
from .._adapters.survey import LONG_AGO, Found, Source
from ._databases import BATCH_SIZE, Database, Stamp
from ._general import Collection, row_of, time_of
from ._rows import Row
from ._store import Cube

# A younger raw node may be waiting for its extraction, which needs it and then deletes it.
_RAW_PATIENCE = timedelta(days=1)


class Graph(Source[Row]):
    """A part is a `user_name`, which may be None. Scanning it also stamps its nodes."""

    noun = "nodes"

    def __init__(self, database: Database, per_session: bool, dry_run: bool) -> None:
        self.description = database.description
        self.errors = database.errors
        self._database = database
        self._per_session = per_session
        self._dry_run = dry_run
        self._stamped = 0

    def count_by_part(self) -> dict[Any, int]:
        return self._database.count_by_user()

    def user(self, part: Any) -> str:
        return str(part or self._database.default_user)

    def store(self, part: Any) -> Store[Row]:
        return _PrunedCube(self._graph_store, self.user(part), self._per_session)

    def key(self, part: Any, row: Row) -> str:
        return row.key(self.user(part), self._per_session)

    def prepare(self) -> None:
        self._database.create_index()

    def totals(self) -> dict[str, int]:
        return {"to stamp" if self._dry_run else "stamped": self._stamped}

    def rows(self, part: Any) -> Iterator[Found[Row] | None]:
        stamps: list[Stamp] = []
        for row, created_at, handle in self._database.nodes(part):
            if row.metadata.get("content_hash") != (digest := content_hash(row.text)):
                stamps.append(Stamp(handle, row.text, digest))
            if len(stamps) == BATCH_SIZE:
                self._stamp(stamps)
                stamps = []
            time = _local(created_at)
            is_settled = not row.is_raw or datetime.now(timezone.utc) - time > _RAW_PATIENCE
            can_be_original = row.has_embedding and not row.is_raw
            yield Found(row, time, can_be_original, is_settled) if row.can_be_shared else None
        self._stamp(stamps)

    def export(self, part: Any, rows: list[Row]) -> dict[str, Any]:
        nodes = self._database.export(self.user(part), [row.id for row in rows])
        points = self._vectors.get_by_ids(list(nodes)) if self._vectors and nodes else []
        vectors = {str(point.id): point.to_dict() for point in points}
        return {key: {"node": node, "vector": vectors.get(key)} for key, node in nodes.items()}

    def delete(self, part: Any, ids: list[str]) -> None:
        for node_id in ids:
            self._graph_store.delete_node(node_id, user_name=self.user(part))
        # MemOS leaves these, and they would go on taking the places of other hits.
        if self._vectors:
            self._vectors.delete(ids)

    def restore(self, part: Any, row_id: str, exported: Any) -> None:
        if exported["vector"] and self._vectors:
            self._vectors.add([exported["vector"]])
        self._database.restore(exported["node"])

    @cached_property
    def _graph_store(self) -> Any:
        """Opened only to prune or restore, as opening it creates tables and indexes."""
        return self._database.open_store()

    @property
    def _vectors(self) -> Any:
        """With neo4j-community, the vectors are in Qdrant."""
        return getattr(self._graph_store, "vec_db", None)

    def _stamp(self, stamps: list[Stamp]) -> None:
        if stamps:
            self._stamped += len(stamps) if self._dry_run else self._database.stamp(stamps)


class _PrunedCube(Cube):
    """The copies are stored rows, so the original takes their time and not the present."""

    def refresh(self, duplicates: list[tuple[Row, list[Row]]]) -> set[str]:
        for original, copies in duplicates:
            times = [str(row.metadata.get("updated_at") or "") for row in (original, *copies)]
            if max(times) != times[0]:
                self.touch([original.id], max(times))
        return set()


class General(Source[Row]):
    """It has one part, as the oracle knows a cube's rows under one user."""

    def __init__(self, memory: Any, per_session: bool) -> None:
        self._memory = memory
        self._collection = Collection(memory.vector_db, per_session)
        self.description = f"Qdrant collection {self._collection.name}"

    def count_by_part(self) -> dict[Any, int]:
        return {self._collection.name: self._memory.vector_db.count()}

    def user(self, part: Any) -> str:
        return self._collection.name

    def store(self, part: Any) -> Store[Row]:
        return self._collection

    def rows(self, part: Any) -> Iterator[Found[Row] | None]:
        offset = None
        while True:
            points, offset = self._memory.vector_db.client.scroll(
                part, limit=BATCH_SIZE, offset=offset
            )
            for row in (row_of(point.payload) for point in points):
                yield Found(row, time_of(row)) if row.is_active and row.text else None
            if offset is None:
                return

    def export(self, part: Any, rows: list[Row]) -> dict[str, Any]:
        points = self._memory.vector_db.get_by_ids([row.id for row in rows])
        return {str(point.id): point.to_dict() for point in points}

    def delete(self, part: Any, ids: list[str]) -> None:
        self._memory.delete(ids)

    def restore(self, part: Any, row_id: str, exported: Any) -> None:
        self._memory.vector_db.add([exported])


def _local(time: datetime | None) -> datetime:
    """MemOS writes its local time without a zone, and the database then assumes one."""
    try:
        return time.replace(tzinfo=None).astimezone() if time else LONG_AGO
    except (OverflowError, ValueError):
        return LONG_AGO
