"""Reads, stamps, exports and restores the nodes of a MemOS database, as its own stores cannot.

They cannot list users or stream rows, and they change a node's times and sources as they write it.
"""

import json
import logging
import os
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple, Protocol

from .._adapters.command import require
from .._adapters.survey import SetupError
from ._rows import Row
from ._store import CREATE_NEO4J_INDEX

BATCH_SIZE = 1_000


class Node(NamedTuple):
    row: Row
    created_at: datetime | None
    # What the database finds the node by.
    handle: str


class Stamp(NamedTuple):
    """Applies only if the node still has this text."""

    handle: str
    text: str
    content_hash: str


class Database(Protocol):
    description: str
    # The oracle's user for nodes that have no user_name.
    default_user: str
    errors: tuple[type[Exception], ...]

    def count_by_user(self) -> dict[str | None, int]: ...
    def nodes(self, user_name: str | None) -> Iterator[Node]: ...
    def stamp(self, stamps: list[Stamp]) -> int: ...
    def create_index(self) -> None: ...
    def open_store(self) -> Any: ...
    def export(self, user_name: str, ids: list[str]) -> dict[str, Any]:
        """Leaves out nodes that have edges, which the graph needs as more than their text."""

    def restore(self, exported: Any) -> None: ...
    def close(self) -> None: ...


def open_database() -> Database:
    """Chooses and configures the database as a MemOS server does."""
    # Importing MemOS warns, on stdout, of services that this command does not use.
    logging.disable(logging.WARNING)
    try:
        config = require("memos.api.config").APIConfig
    finally:
        logging.disable(logging.NOTSET)
    backend = os.getenv("GRAPH_DB_BACKEND", os.getenv("NEO4J_BACKEND", "neo4j-community")).lower()
    if backend == "postgres":
        return Postgres(config.get_postgres_config("default"))
    if backend == "neo4j":
        return Neo4j(backend, config.get_neo4j_config("default"))
    if backend == "neo4j-community":
        return Neo4j(backend, config.get_neo4j_community_config("default"))
    raise SetupError(
        f"GRAPH_DB_BACKEND is {backend!r}; it must be postgres, neo4j or neo4j-community"
    )


def _open_store(backend: str, config: dict[str, Any]) -> Any:
    settings = require("memos.configs.graph_db").GraphDBConfigFactory(
        backend=backend, config=config
    )
    return require("memos.graph_dbs.factory").GraphStoreFactory.from_config(settings)


class Postgres:
    def __init__(self, config: dict[str, Any]) -> None:
        driver = require("psycopg2")
        self.description = f"PostgreSQL at {config['host']}:{config['port']}"
        self.default_user: str = config["user_name"]
        self.errors: tuple[type[Exception], ...] = (driver.Error,)
        self._config = config
        # Unquoted, as MemOS created them.
        self._edges = f"{config['schema_name']}.edges"
        self._table = f"{config['schema_name']}.memories"
        options = {name: config[name] for name in ("host", "port", "user", "password")}
        try:
            self._connection = driver.connect(
                **options, dbname=config["db_name"], connect_timeout=10
            )
        except driver.Error as error:
            raise SetupError(f"{self.description}: {error}") from None
        self._connection.autocommit = True

    def count_by_user(self) -> dict[str | None, int]:
        with self._connection.cursor() as cursor:
            cursor.execute(f"SELECT user_name, count(*) FROM {self._table} GROUP BY 1 ORDER BY 1")
            return dict(cursor.fetchall())

    def nodes(self, user_name: str | None) -> Iterator[Node]:
        of_user = "user_name IS NULL" if user_name is None else "user_name = %(user)s"
        with self._connection.cursor("nodes", withhold=True) as cursor:
            cursor.itersize = BATCH_SIZE
            cursor.execute(
                f"SELECT id, memory, properties, embedding IS NOT NULL, created_at "
                f"FROM {self._table} WHERE {of_user}",
                {"user": user_name},
            )
            for node_id, text, metadata, has_embedding, created_at in cursor:
                yield Node(Row(node_id, text, metadata, has_embedding), created_at, node_id)

    def stamp(self, stamps: list[Stamp]) -> int:
        with self._connection.cursor() as cursor:
            cursor.execute(
                f"UPDATE {self._table} AS node "
                "SET properties = properties || jsonb_build_object('content_hash', stamp.hash) "
                "FROM unnest(%s, %s, %s) AS stamp(id, memory, hash) "
                "WHERE node.id = stamp.id AND node.memory = stamp.memory",
                [list(column) for column in zip(*stamps, strict=True)],
            )
            return int(cursor.rowcount)

    def create_index(self) -> None:
        """MemOS's own index covers every property."""

    def open_store(self) -> Any:
        return _open_store("postgres", self._config)

    def export(self, user_name: str, ids: list[str]) -> dict[str, Any]:
        with self._connection.cursor() as cursor:
            cursor.execute(
                f"SELECT id, to_jsonb(node) FROM {self._table} AS node "
                "WHERE id = ANY(%s) AND user_name = %s "
                f"AND NOT EXISTS (SELECT FROM {self._edges} WHERE source_id = node.id) "
                f"AND NOT EXISTS (SELECT FROM {self._edges} WHERE target_id = node.id)",
                (ids, user_name),
            )
            return dict(cursor.fetchall())

    def restore(self, exported: Any) -> None:
        with self._connection.cursor() as cursor:
            cursor.execute(
                f"INSERT INTO {self._table} "
                f"SELECT * FROM jsonb_populate_record(NULL::{self._table}, %s) "
                "ON CONFLICT DO NOTHING",
                (json.dumps(exported),),
            )

    def close(self) -> None:
        self._connection.close()


class Neo4j:
    def __init__(self, backend: str, config: dict[str, Any]) -> None:
        driver = require("neo4j")
        self._backend = backend
        self._config = config
        self.description = f"Neo4j database {config['db_name']}"
        self.default_user: str = config.get("user_name") or config["db_name"]
        self.errors: tuple[type[Exception], ...] = (
            driver.exceptions.DriverError,
            driver.exceptions.Neo4jError,
        )
        self._name = config["db_name"]
        try:
            self._driver = driver.GraphDatabase.driver(
                config["uri"],
                auth=(config["user"], config["password"]),
                notifications_min_severity="OFF",
            )
        except self.errors as error:
            raise SetupError(f"NEO4J_URI: {error}") from None

    def count_by_user(self) -> dict[str | None, int]:
        query = "MATCH (n:Memory) RETURN n.user_name AS user, count(*) ORDER BY user"
        return dict(self._run(query))

    def nodes(self, user_name: str | None) -> Iterator[Node]:
        of_user = "n.user_name IS NULL" if user_name is None else "n.user_name = $user"
        query = (
            f"MATCH (n:Memory) WHERE {of_user} RETURN elementId(n), n {{.*, embedding: null}}, "
            "n.embedding IS NOT NULL OR n.vector_sync = 'success'"
        )
        for handle, fields, has_embedding in self._run(query, user=user_name):
            row = Row(fields.get("id", ""), fields.get("memory", ""), fields, bool(has_embedding))
            created_at = fields.get("created_at")
            native = created_at.to_native() if hasattr(created_at, "to_native") else None
            yield Node(row, native if isinstance(native, datetime) else None, handle)

    def stamp(self, stamps: list[Stamp]) -> int:
        query = (
            "UNWIND $stamps AS stamp MATCH (n) WHERE elementId(n) = stamp.handle "
            "AND coalesce(n.memory, '') = stamp.text "
            "SET n.content_hash = stamp.content_hash RETURN count(n)"
        )
        [(count,)] = self._run(query, stamps=[stamp._asdict() for stamp in stamps])
        return int(count)

    def create_index(self) -> None:
        list(self._run(CREATE_NEO4J_INDEX))

    def open_store(self) -> Any:
        return _open_store(self._backend, self._config)

    def export(self, user_name: str, ids: list[str]) -> dict[str, Any]:
        query = (
            "MATCH (n:Memory) WHERE n.id IN $ids AND coalesce(n.user_name, $user) = $user "
            "AND NOT (n)--() RETURN n.id, properties(n)"
        )
        exported = {}
        for node_id, fields in self._run(query, ids=ids, user=user_name):
            times = {k: v.iso_format() for k, v in fields.items() if hasattr(v, "iso_format")}
            others = {name: value for name, value in fields.items() if name not in times}
            exported[node_id] = {"fields": others, "times": times}
        return exported

    def restore(self, exported: Any) -> None:
        parse = require("neo4j.time").DateTime.from_iso_format
        times = {name: parse(time) for name, time in exported["times"].items()}
        query = "MERGE (n:Memory {id: $fields.id}) ON CREATE SET n = $fields"
        list(self._run(query, fields=exported["fields"] | times))

    def close(self) -> None:
        self._driver.close()

    def _run(self, query: str, **parameters: Any) -> Iterator[Any]:
        with self._driver.session(database=self._name, fetch_size=BATCH_SIZE) as session:
            for record in session.run(query, parameters):
                yield tuple(record.values())
