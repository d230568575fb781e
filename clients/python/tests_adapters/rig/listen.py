"""Serves a host's app, and prints the port for the test that started it."""

import socket

import uvicorn


def serve_on_free_port(app):
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"serving on port {listener.getsockname()[1]}.", flush=True)
    config = uvicorn.Config(app, log_config=None, access_log=False, timeout_keep_alive=3600)
    uvicorn.Server(config).run([listener])
