"""Serves agent-memory-server's own app on loopback, with fakeredis for its working memory.

Run it as `python -m rig.serve_agent_memory`, with the variables of agent_memory_server.py.
"""

import asyncio

import fakeredis
from agent_memory_server import main as server
from agent_memory_server.dependencies import HybridBackgroundTasks
from agent_memory_server.logging import configure_logging
from agent_memory_server.utils import redis

from .agent_memory_parts import stand_in
from .listen import serve_on_free_port
from .oracle import be_patient
from .process import refuse_other_hosts

_requests = set()


async def app(scope, receive, send):
    """The server answers an add, and then stores it in the task that served the request."""
    if scope.get("path") not in (None, "/test/settle"):
        _requests.add(task := asyncio.current_task())
        task.add_done_callback(_requests.discard)
    await server.app(scope, receive, send)


async def settle():
    code = HybridBackgroundTasks._run_task.__code__
    while tasks := [
        t for t in asyncio.all_tasks() if t in _requests or t.get_coro().cr_code is code
    ]:
        await asyncio.wait(tasks)


async def no_index(_):
    """Working memory's index needs the query engine, and only serves to list sessions."""


def main():
    refuse_other_hosts()
    configure_logging()
    stand_in()
    be_patient()
    redis._redis_pool = fakeredis.FakeAsyncRedis()
    server.ensure_working_memory_index = no_index
    server.app.post("/test/settle")(settle)
    serve_on_free_port(app)


if __name__ == "__main__":
    main()
