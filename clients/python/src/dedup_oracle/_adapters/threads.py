"""Lets an async host use the core, which blocks, without blocking its event loop."""

import asyncio
import contextvars
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol, TypeVar

T = TypeVar("T")

# Further calls wait their turn. These are not the loop's own threads: a replay that waited in one
# of those could keep its original from finishing.
_MAX_THREADS = 256


class Wait(Protocol):
    """Runs one of the host's coroutines on its event loop, and returns the result."""

    def __call__(self, coroutine: Coroutine[Any, Any, T], /) -> T: ...


async def in_thread(work: Callable[[Wait], T]) -> T:
    """Runs `work` in a thread. If the caller is cancelled, so is all that `work` waits for."""
    loop = asyncio.get_running_loop()
    abandoned = threading.Event()
    current: Future[Any] = Future()

    def wait(coroutine: Coroutine[Any, Any, Any], /) -> Any:
        nonlocal current
        if abandoned.is_set() or loop.is_closed():
            coroutine.close()
            raise RuntimeError("the caller has gone")
        current = asyncio.run_coroutine_threadsafe(coroutine, loop)
        done = threading.Event()
        current.add_done_callback(lambda _: done.set())
        # A loop that has stopped for good would hold this thread, and the process's exit.
        while not (abandoned.is_set() or done.wait(1)):
            if loop.is_closed() or not (loop.is_running() or threading.main_thread().is_alive()):
                raise RuntimeError("the event loop has stopped")
        current.cancel()
        return current.result()

    try:
        return await loop.run_in_executor(_pool, contextvars.copy_context().run, work, wait)
    except asyncio.CancelledError:
        abandoned.set()
        current.cancel()
        raise


def _new_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(_MAX_THREADS, "dedup-oracle-adapter")


_pool: ThreadPoolExecutor
_new_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_pool)
