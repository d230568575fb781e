import re
import socket
import subprocess
import time

PATIENCE_SECONDS = 240


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def reserve_port():
    """A socket that is bound but not listening. No other test is given its port, a server that
    is told the port can still bind it, and until then it refuses connections."""
    placeholder = socket.socket()
    placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    placeholder.bind(("127.0.0.1", 0))
    return placeholder, f"127.0.0.1:{placeholder.getsockname()[1]}"


class Process:
    """A server whose output goes to a file."""

    def __init__(self, command, output, **options):
        self._output = output
        with output.open("w") as file:
            self._child = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, **options
            )

    @property
    def output(self):
        return self._output.read_text(errors="replace")

    def expect(self, pattern):
        def find():
            assert self._child.poll() is None, f"the server ended:\n{self.output[-4000:]}"
            return re.search(pattern, self.output)

        try:
            return wait_for(find, f"{pattern!r} in {self._output}")
        except BaseException:
            self.stop()
            raise

    def stop(self, signal=9):
        self._child.send_signal(signal)
        self._child.wait()


def refuse_other_hosts():
    look_up = socket.getaddrinfo

    def only_loopback(host, *args, **kwargs):
        if host != "127.0.0.1":
            print(f"stray look-up of {host!r}", flush=True)
            raise socket.gaierror(f"{host!r} is not one of the test's servers")
        return look_up(host, *args, **kwargs)

    socket.getaddrinfo = only_loopback
