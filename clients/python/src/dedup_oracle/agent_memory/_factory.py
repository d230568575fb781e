"""Builds the server's own back end, and wraps it if the server is one that the adapter knows."""

import importlib
import logging
import os
from typing import Any

from .._adapters.settings import Host
from .._adapters.wrapping import Unrecognised, is_a, require_method, require_version

HOST = Host(
    "agent-memory-server", "agent-memory", "AGENT_MEMORY_DEDUP_", logging.getLogger(__package__)
)
# The server's functions whose calls of the back end the adapter tells from the others.
OVERWRITER = "deduplicate_by_id"
HASH_CHECK = "deduplicate_by_hash"
MERGERS = ("deduplicate_by_semantic_search", "_semantic_merge_group_is_cohesive")

_INNER_VARIABLE = "DEDUP_ORACLE_INNER_FACTORY"
_DEFAULT_INNER = "agent_memory_server.memory_vector_db_factory.create_redis_memory_vector_db"


def create(embeddings: Any) -> Any:
    """Returns the default back end, or the one that DEDUP_ORACLE_INNER_FACTORY names, with dedup.

    With a bad setting, or on a server that it does not recognise, it logs an error and returns
    the back end as it is.
    """
    inner = create_inner(embeddings)
    try:
        adapter = HOST.adapter()
        if adapter is None:
            return inner
        require_known_server(inner)
        from ._database import DedupDatabase

        database = DedupDatabase(adapter, inner)
    except (ImportError, Unrecognised) as error:
        HOST.log_unrecognised(_version(), error)
        return inner
    except (OSError, TypeError, ValueError) as error:
        HOST.log.error("dedup-oracle: dedup is OFF: %s", error)
        return inner
    adapter.log_on()
    return database


def create_inner(embeddings: Any) -> Any:
    path = os.environ.get(_INNER_VARIABLE, "").strip() or _DEFAULT_INNER
    module, _, name = path.rpartition(".")
    try:
        factory = getattr(importlib.import_module(module), name)
    except (AttributeError, ImportError, TypeError, ValueError) as error:
        raise ValueError(
            f"{_INNER_VARIABLE} is {path!r}; it must name a module.function: {error}"
        ) from error
    if factory is create:
        raise ValueError(f"{_INNER_VARIABLE} names the adapter; it must name the back end to wrap")
    inner = factory(embeddings)
    if not is_a(inner, "MemoryVectorDatabase"):
        raise TypeError(f"{path} returned a {type(inner).__name__}, not a MemoryVectorDatabase")
    return inner


def require_known_server(inner: Any) -> None:
    require_version(_version(), (0, 15, 2), (0, 16))
    long_term_memory = importlib.import_module("agent_memory_server.long_term_memory")
    for name in (OVERWRITER, HASH_CHECK, *MERGERS):
        require_method(long_term_memory, name, is_async=True)
    for verb in ("add", "count", "delete", "list", "search", "update"):
        require_method(inner, f"{verb}_memories", is_async=True)


def _version() -> str:
    server = importlib.import_module("agent_memory_server")
    return str(getattr(server, "__version__", "of unknown version"))
