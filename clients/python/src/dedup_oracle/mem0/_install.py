"""Wraps all the parts of a mem0 `Memory` or `AsyncMemory`, or none."""

from datetime import timedelta
from typing import Any

from .. import Client
from .._adapters.settings import Adapter, Scope
from .._adapters.wrapping import Patches, Unrecognised, is_a, require_method, require_version
from ._adds import Adds
from ._attempts import watch_parts
from ._searches import search, search_async
from ._store import HOST


def install(
    memory: object,
    *,
    client: Client | None = None,
    window: float | timedelta | None = None,
    scope: Scope | None = None,
) -> bool:
    """Turns dedup on for a `Memory` or an `AsyncMemory`, and says whether it is on.

    It stays off under MEM0_DEDUP_ENABLED=0, and, with an error in the log, on a mem0 that it does
    not recognise. A second call for one object changes nothing.

    Args:
        client: A `Client`, also for an `AsyncMemory`. Default: one made from DEDUP_ORACLE_SERVER
            and the client's other variables.
        window: Seconds or a timedelta. Default: MEM0_DEDUP_WINDOW_DAYS, then the oracle's.
        scope: "user" lets a user's runs share rows. Default: MEM0_DEDUP_SCOPE, then "session".
    """
    if not (is_a(memory, "Memory") or is_a(memory, "AsyncMemory")):
        raise TypeError(
            f"cannot install on a {type(memory).__name__}; give mem0's Memory or AsyncMemory"
        )
    adapter = HOST.adapter(client, window, scope)
    if adapter is None:
        return False
    try:
        require_known_mem0()
        patches = _plan(adapter, memory)
    except (ImportError, Unrecognised) as error:
        HOST.log_unrecognised(_version(), error)
        return False
    patches.apply()
    adapter.log_on()
    return True


def require_known_mem0() -> None:
    require_version(_version(), (2, 2, 1), (3,))


def _plan(adapter: Adapter, memory: Any) -> Patches:
    is_async = is_a(memory, "AsyncMemory")
    require_method(memory, "_remove_memory_from_entity_store", "filters", is_async=is_async)
    adds = Adds(adapter, memory)
    patches = Patches()
    patches.wrap(memory, "add", adds.add_async if is_async else adds.add, "messages", "infer")
    patches.wrap(memory, "_search_vector_store", search_async if is_async else search, "limit")
    watch_parts(patches, adapter, memory)
    return patches


def _version() -> str:
    import mem0

    return str(getattr(mem0, "__version__", "of unknown version"))
