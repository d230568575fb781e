"""The two versions, where scripts/suites/compatibility.sh has put them, and how to run them."""

import contextlib
import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
TOOLS = Path(os.environ["DEDUP_TEST_TOOLS"])
SCRATCH = Path(os.environ["DEDUP_TEST_SCRATCH"])
# Only a failing test waits this long, in seconds.
PATIENCE = 60


@dataclass(frozen=True)
class Version:
    tree: Path
    binary: Path
    python: Path
    # A project that has the Node client installed.
    node: Path
    # Cargo's output: rustdoc's JSON, and the release's examples built on this version's crate.
    rust: Path


RELEASE = Version(
    tree=TOOLS / "release-tree",
    binary=TOOLS / "release-rust/debug/dedup-oracle",
    python=TOOLS / "release-python/bin/python",
    node=TOOLS / "release-node",
    rust=TOOLS / "release-rust",
)
CURRENT = Version(
    tree=HERE.parents[1],
    binary=Path(os.environ["DEDUP_TEST_BINARY"]),
    python=SCRATCH / "python/bin/python",
    node=SCRATCH / "node",
    rust=SCRATCH / "rust",
)


def run(*command, cwd=None, stdin="", **variables):
    """Returns what a command printed, and fails unless it exits with 0."""
    done = subprocess.run(
        command,
        cwd=cwd,
        env=os.environ | variables,
        input=stdin,
        capture_output=True,
        text=True,
        timeout=10 * PATIENCE,
    )
    if done.returncode != 0:
        raise AssertionError(f"exit status {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


@contextlib.contextmanager
def started(command, ready):
    """Yields the process and its log, once that has the phrase `ready`."""
    with (
        tempfile.NamedTemporaryFile() as file,
        subprocess.Popen(command, stdout=file, stderr=file) as process,
    ):
        try:
            deadline = time.monotonic() + PATIENCE
            while ready not in (log := Path(file.name).read_text()):
                assert process.poll() is None, Path(file.name).read_text()
                assert time.monotonic() < deadline, log
                time.sleep(0.02)
            yield process, log
        finally:
            process.kill()


def stop_cleanly(process):
    process.terminate()
    assert process.wait(PATIENCE) == 0


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen
    address: str
    admin_address: str


@contextlib.contextmanager
def serving(version, *flags):
    """A server on free ports. It gets SIGKILL at the end of the block."""
    ports = ["--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"]
    command = [version.binary, "serve", *ports, "--log-format", "json", *flags]
    with started(command, '"ready"') as (process, log):
        lines = map(json.loads, log.split("\n")[:-1])
        addresses = {line["message"]: line.get("address") for line in lines}
        yield Server(process, addresses["listening"], addresses["admin listening"])
