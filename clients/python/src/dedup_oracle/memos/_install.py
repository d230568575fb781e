"""Finds MemOS's parts behind the object that the user has, and wraps all of them or none."""

import importlib
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import Any

from .. import Client
from .._adapters.settings import Adapter, Scope
from .._adapters.wrapping import (
    Call,
    Patches,
    Unrecognised,
    is_a,
    is_wrapped,
    require_attribute,
    require_version,
)
from ._attempts import watch_reader
from ._extractions import extract
from ._front_ends import wrap_handler, wrap_mos
from ._general import is_general, wrap_general
from ._host import HOST
from ._memories import Memories
from ._requests import Requests
from ._store import create_index, stamp_hashes


def install(
    target: object,
    *,
    client: Client | None = None,
    window: float | timedelta | None = None,
    scope: Scope | None = None,
) -> bool:
    """Turns dedup on for a live MemOS object, and says whether it is on.

    It stays off under MOS_DEDUP_ENABLED=0, and, with an error in the log, on a MemOS that it does
    not recognise. It is not on for a `MOS` until that has a cube that can be covered. A second call
    for one object changes nothing.

    Args:
        target: A `MOS`, an `MOSMCPServer` or the server's `AddHandler`. Or a cube, its text
            memory or a tree's `MemoryManager`, which see memories but no requests.
        client: Default: one made from DEDUP_ORACLE_SERVER and the client's other variables.
        window: Seconds or a timedelta. Default: MOS_DEDUP_WINDOW_DAYS, then the oracle's.
        scope: "session" gives each session its own rows. Default: MOS_DEDUP_SCOPE, then "user".
    """
    adapter = HOST.adapter(client, window, scope)
    if adapter is None:
        return False
    if is_a(target, "MOSMCPServer"):
        target = getattr(target, "mos_core", target)
    return _Installation(adapter).cover(target)


def require_known_memos() -> None:
    require_version(_version(), (2, 0, 33), (3,))


@dataclass
class _Installation:
    adapter: Adapter
    patches: Patches = field(default_factory=Patches)
    stores: list[Any] = field(default_factory=list)
    covers_a_memory: bool = False

    def cover(self, target: Any) -> bool:
        try:
            require_known_memos()
            self._plan(target)
        except (ImportError, Unrecognised) as error:
            HOST.log_unrecognised(_version(), error)
            return False
        self.patches.apply()
        for store in self.stores:
            create_index(store)
        if self.covers_a_memory:
            self.adapter.log_on()
        else:
            HOST.log.warning(
                "dedup-oracle: dedup is OFF until a tree_text or general_text cube is registered"
            )
        return self.covers_a_memory

    def _plan(self, target: Any) -> None:
        requests = Requests(self.adapter)
        if is_a(target, "AddHandler"):
            text_mem = require_attribute(require_attribute(target, "naive_mem_cube"), "text_mem")
            self._plan_memory(require_attribute(text_mem, "memory_manager"))
            self._plan_reader(require_attribute(target, "mem_reader"))
            wrap_handler(self.patches, requests, target)
        elif is_a(target, "MOSCore"):
            for cube_id, cube in require_attribute(target, "mem_cubes").items():
                if memory := _memory_of(cube):
                    self._plan_memory(memory)
                else:
                    _warn_uncovered(cube_id, cube)
            self._plan_reader(require_attribute(target, "mem_reader"))
            wrap_mos(self.patches, requests, target)
            self.patches.wrap(target, "register_mem_cube", partial(self._register_cube, target))
        elif memory := _memory_of(target):
            self._plan_memory(memory)
        else:
            raise TypeError(
                f"cannot install on a {type(target).__name__}; give a MOS, an AddHandler, a cube "
                "with tree_text or general_text memory, that memory, or its MemoryManager"
            )

    def _plan_memory(self, memory: Any) -> None:
        self.covers_a_memory = True
        if is_general(memory):
            wrap_general(self.patches, self.adapter, memory)
            return
        store = require_attribute(memory, "graph_store")
        memories = Memories(self.adapter, store)
        self.patches.wrap(memory, "add", memories.add, "memories", "user_name", "use_batch")
        stamp_hashes(self.patches, store)
        self.stores.append(store)

    def _plan_reader(self, reader: Any) -> None:
        watch_reader(self.patches, reader)
        around = partial(extract, self.adapter)
        self.patches.wrap(reader, "fine_transfer_simple_mem", around, "input_memories", "kwargs")

    def _register_cube(self, mos: Any, call: Call) -> Any:
        known = set(mos.mem_cubes.keys())
        result = call.run()
        for cube_id, cube in list(mos.mem_cubes.items()):
            if (memory := _memory_of(cube)) and not is_wrapped(memory, "add"):
                _Installation(self.adapter).cover(memory)
            elif not memory and cube_id not in known:
                _warn_uncovered(cube_id, cube)
        return result


def _memory_of(target: Any) -> Any:
    """The object whose `add` stores the target's memories, if the plugin can cover it."""
    memory = getattr(target, "text_mem", target)
    if is_a(memory, "MemoryManager") or is_general(memory):
        return memory
    return getattr(memory, "memory_manager", None)


def _warn_uncovered(cube_id: str, cube: Any) -> None:
    if (memory := getattr(cube, "text_mem", None)) is not None:
        kind = type(memory).__name__
        HOST.log.warning("dedup-oracle: dedup is OFF for cube %r, which has a %s", cube_id, kind)


def _version() -> str:
    return str(getattr(importlib.import_module("memos"), "__version__", "of unknown version"))
