"""The real server, a proxy before it, and other tools of the tests."""

import asyncio
import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from dedup_oracle import Status

ROOT = Path(__file__).parents[3]
# The deadline of all that should succeed. Only a broken test waits for it.
PATIENCE = 30
# The deadline of all that should time out.
BRIEFLY = 0.2


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


def verdicts(client, user, texts, **options):
    return [verdict.name for verdict in client.check(user, texts, **options).verdicts]


def written(outcomes):
    return [outcome.item for outcome in outcomes if outcome.status is Status.WRITTEN]


def must_not_run(*_):
    raise AssertionError("the callback ran")


def raising(error):
    def callback(*_):
        raise error

    return callback


def run_python(source, server, *arguments, **variables):
    """Runs a program in a new interpreter, and returns what it printed."""
    done = subprocess.run(
        [sys.executable, "-c", source, *arguments],
        env=os.environ | {"DEDUP_ORACLE_SERVER": server.address} | variables,
        capture_output=True,
        text=True,
        timeout=2 * PATIENCE,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


class Server:
    """The server's binary. While it is stopped its port stays ours, and refuses connections."""

    def __init__(self, *flags):
        self._flags = [str(flag) for flag in flags]
        self._placeholder = socket.socket()
        self._placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._placeholder.bind(("127.0.0.1", 0))
        self.port = self._placeholder.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self.start()

    def start(self):
        binary = os.environ.get("DEDUP_TEST_BINARY", ROOT / "target/debug/dedup-oracle")
        command = [binary, "serve", "--listen", self.address, "--log-format", "json", *self._flags]
        with tempfile.NamedTemporaryFile() as log:
            self.process = subprocess.Popen(command, stderr=log, env={})

            def is_ready():
                text = Path(log.name).read_text()
                assert self.process.poll() is None, text
                return any(json.loads(line)["message"] == "ready" for line in text.split("\n")[:-1])

            eventually(is_ready)

    def hang(self):
        """From now on the kernel accepts connections and requests, and nothing answers."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self.stop()
        self._placeholder.close()


class Proxy:
    """Stands before a server, and counts connections."""

    def __init__(self, server):
        self.connection_count = 0
        self._server = server
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                far = socket.create_connection(("127.0.0.1", self._server.port))
                self.connection_count += 1
                for ends in (near, far), (far, near):
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, sink):
        with source:
            with contextlib.suppress(OSError):
                while data := source.recv(65536):
                    sink.sendall(data)
            with contextlib.suppress(OSError):
                sink.shutdown(socket.SHUT_RDWR)


class Awaited:
    """Lets a blocking test drive an asyncio object. Its callbacks become coroutine functions."""

    def __init__(self, target):
        self._target = target

    def __getattr__(self, name):
        method = getattr(self._target, name)
        if not callable(method):
            return method

        def call(*arguments, **options):
            arguments = [_in_thread(value) if callable(value) else value for value in arguments]
            if options.get("exists"):
                options["exists"] = _in_thread(options["exists"])
            result = method(*arguments, **options)
            if name == "check_and_reserve_stream":
                return Awaited(result)
            return asyncio.run(result) if asyncio.iscoroutine(result) else result

        return call

    def __enter__(self):
        asyncio.run(self._target.__aenter__())
        return self

    def __exit__(self, *error):
        asyncio.run(self._target.__aexit__(*error))


def _in_thread(callback):
    return lambda *arguments: asyncio.to_thread(callback, *arguments)
