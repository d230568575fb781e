"""What the plugin reads from and writes to MemOS's graph store."""

import logging
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from .. import content_hash
from .._adapters.store import Store
from .._adapters.wrapping import Call, Patches, is_a, require_attribute, require_method
from ._rows import Row

CREATE_NEO4J_INDEX = (
    "CREATE INDEX memory_content_hash_index IF NOT EXISTS FOR (n:Memory) ON (n.content_hash)"
)
_IDS_A_QUERY = 500

_log = logging.getLogger(__package__)


class Cube(Store[Row]):
    """One user's part of a graph store. `user_name` is as MemOS passes it, and may be None."""

    hides_failures = True

    def __init__(self, store: Any, user_name: str | None, per_session: bool) -> None:
        self._store = store
        self._user_name = user_name
        self._per_session = per_session
        self.name = str(user_name or store.config.user_name or store.config.db_name)

    def user(self, row: Row) -> str:
        return self.name

    def key(self, row: Row) -> str:
        return row.key(self.name, self._per_session)

    def stands_for(self, original: Row, copy: Row) -> bool:
        """A row without a vector cannot be found."""
        can_be_found = original.is_active and (original.has_embedding or not copy.has_embedding)
        return can_be_found and super().stands_for(original, copy)

    @staticmethod
    def contents(row: Row) -> object:
        return row.text, row.is_active, row.has_embedding

    def fetch(self, ids: Iterable[str]) -> dict[str, Row]:
        wanted = list(dict.fromkeys(ids))
        return {
            node["id"]: Row.of_node(node)
            for start in range(0, len(wanted), _IDS_A_QUERY)
            for node in self._store.get_nodes(
                wanted[start : start + _IDS_A_QUERY],
                user_name=self._user_name,
                include_embedding=True,
            )
        }

    def refresh(self, duplicates: list[tuple[Row, list[Row]]]) -> set[str]:
        self.touch([original.id for original, _ in duplicates])
        return set()

    def touch(self, ids: list[str], time: str | None = None) -> None:
        """Sets `updated_at`, by which MemOS evicts, to what the skipped copy would have had."""
        if not ids:
            return
        now = time or local_now()
        try:
            if is_a(self._store, "Neo4jGraphDB"):
                self._refresh_in_neo4j(ids, now)
            elif is_a(self._store, "PostgresGraphDB"):
                self._refresh_in_postgres(ids, now)
        except Exception as error:
            _log.warning("dedup-oracle: could not set updated_at: %s", type(error).__name__)

    def _refresh_in_neo4j(self, ids: list[str], now: str) -> None:
        # MemOS indexes user_name but not id. The order keeps two of these from deadlocking.
        of_user = "" if self._store.config.use_multi_db else "AND n.user_name = $user"
        query = (
            f"MATCH (n:Memory) WHERE n.id IN $ids {of_user} "
            "WITH n ORDER BY n.id SET n.updated_at = datetime($now)"
        )
        _run_cypher(self._store, query, ids=ids, user=self.name, now=now)

    def _refresh_in_postgres(self, ids: list[str], now: str) -> None:
        # The store's update_node writes back all that it read, which could undo an archiving.
        table = f"{self._store.schema}.memories"
        connection = self._store._get_conn()
        try:
            with connection.cursor() as cursor:
                cursor.execute(
                    f"UPDATE {table} SET updated_at = %s WHERE id IN "
                    f"(SELECT id FROM {table} WHERE id = ANY(%s) FOR UPDATE SKIP LOCKED)",
                    (now, ids),
                )
        finally:
            self._store._put_conn(connection)


def local_now() -> str:
    """MemOS writes local time without a zone."""
    return datetime.now().astimezone().replace(tzinfo=None).isoformat()


def stamp_hashes(patches: Patches, store: Any) -> None:
    """Stamps in the store itself, since feedback and the reorganizer write to it directly."""
    require_method(store, "get_nodes", "ids")
    require_attribute(store, "config")
    patches.wrap(store, "add_node", _add_node, "memory", "metadata")
    patches.wrap(store, "add_nodes_batch", _add_nodes_batch, "nodes")
    patches.wrap(store, "update_node", _update_node, "fields")
    patches.wrap(store, "import_graph", _import_graph, "data")


def create_index(store: Any) -> None:
    """PostgreSQL needs none: MemOS indexes all of a row's properties there."""
    if not is_a(store, "Neo4jGraphDB"):
        return
    try:
        _run_cypher(store, CREATE_NEO4J_INDEX)
    except Exception as error:
        _log.warning("dedup-oracle: could not create memory_content_hash_index: %r", error)


def _run_cypher(store: Any, query: str, **parameters: Any) -> None:
    with store.driver.session(database=store.db_name) as session:
        session.run(query, parameters).consume()


def _add_node(call: Call) -> Any:
    return call.run(metadata=_stamped(call["metadata"], call["memory"]))


def _add_nodes_batch(call: Call) -> Any:
    return call.run(nodes=_stamped_nodes(call["nodes"]))


def _update_node(call: Call) -> Any:
    fields = call["fields"]
    return call.run(fields=_stamped(fields, fields.get("memory"))) if fields else call.run()


def _import_graph(call: Call) -> Any:
    data = call["data"]
    return call.run(data={**data, "nodes": _stamped_nodes(data.get("nodes"))})


def _stamped_nodes(nodes: list[dict[str, Any]] | None) -> list[dict[str, Any]]:
    return [
        {**node, "metadata": _stamped(node.get("metadata"), node.get("memory"))}
        for node in nodes or ()
    ]


def _stamped(fields: Mapping[str, Any] | None, text: object) -> dict[str, Any]:
    stamp = {"content_hash": content_hash(text)} if isinstance(text, str) else {}
    return {**(fields or {}), **stamp}
