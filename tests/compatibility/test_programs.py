"""Programs written against the release run on the current clients and the current server."""

import json
import os
import re
import shutil
import sys

import pytest
from versions import CURRENT, HERE, PATIENCE, RELEASE, SCRATCH, run, serving

LANGUAGES = ["python", "node", "rust"]
EITHER_CLIENT = pytest.mark.parametrize("client", [RELEASE, CURRENT], ids=["release", "current"])


@pytest.fixture
def on_server():
    """Runs commands beside a new server of the current version."""
    with serving(CURRENT) as server:
        yield lambda *command, **rest: run(*command, DEDUP_ORACLE_SERVER=server.address, **rest)


@pytest.fixture(scope="module")
def cargo():
    """Cargo, in a package that has the release's Rust programs and depends on the current crate."""
    package = SCRATCH / "rust-programs"
    for name in "examples/", "docs/", "tests/oracle/client/":
        # With new times, or Cargo would take them for the files of an earlier run.
        shutil.copytree(RELEASE.tree / name, package / name, copy_function=shutil.copy)
    shutil.copy(HERE / "rust_snippets.rs", package / "tests/oracle/main.rs")
    shutil.copy(CURRENT.tree / "Cargo.lock", package)
    # The release's own dependencies are those that its examples were written with.
    manifest = (RELEASE.tree / "Cargo.toml").read_text().split("\n[[")[0]
    manifest = manifest.replace('name = "dedup-oracle"', 'name = "released-programs"')
    manifest = manifest.replace('".", features = ["testing"]', json.dumps(str(CURRENT.tree)))
    (package / "Cargo.toml").write_text(manifest)
    places = ["--manifest-path", package / "Cargo.toml", "--target-dir", CURRENT.rust]
    run("cargo", "build", "--quiet", "--examples", *places)
    return lambda verb: ["cargo", verb, "--quiet", *places]


def node_tests(client, *arguments):
    """Runs some of the release's Node tests on this client. They start the current server."""
    for name in "test", "examples":
        shutil.copytree(
            RELEASE.tree / "clients/node" / name, client.node / name, dirs_exist_ok=True
        )
    command = ["node", "--test", "--test-reporter=tap", *arguments]
    report = run(*command, cwd=client.node, DEDUP_TEST_ROOT=RELEASE.tree)
    assert re.search(r"^ *ok (?!.*(# SKIP|\.test\.js))", report, re.M), "no test ran"


@EITHER_CLIENT
def test_shell_pages(client, tmp_path):
    command = tmp_path / "dedup-oracle"
    command.write_text(
        '#!/bin/sh\ncase $1 in serve | inspect | migrate) exec "$SERVER" "$@" ;; esac\n'
        'exec "$CLIENT" "$@"\n'
    )
    command.chmod(0o755)
    binaries = {"SERVER": CURRENT.binary, "CLIENT": client.binary}
    path = f"{tmp_path}:{os.environ['PATH']}"
    run(sys.executable, "tests/docs/run_pages.py", cwd=RELEASE.tree, PATH=path, **binaries)


@EITHER_CLIENT
@pytest.mark.parametrize("page", ["docs/python.md", "clients/python/README.md"])
def test_python_snippets(client, page, on_server):
    # On a busy machine the default deadline could pass, and a snippet would fail open.
    patient = f"""
import functools, dedup_oracle
for kind in dedup_oracle.Client, dedup_oracle.AsyncClient:
    kind.__init__ = functools.partialmethod(kind.__init__, timeout={PATIENCE})
"""
    blocks = re.findall(r"^```python\n(.*?)^```$", (RELEASE.tree / page).read_text(), re.S | re.M)
    assert blocks
    # A snippet that forks needs a parent that has made no calls.
    forking = [block for block in blocks if '"fork"' in block]
    for program in "\n".join(block for block in blocks if block not in forking), *forking:
        on_server(client.python, "-c", patient + program)


@EITHER_CLIENT
def test_node_snippets(client):
    node_tests(client, "--test-name-pattern=the examples|the declarations", "test/package.test.js")


def test_node_example():
    node_tests(CURRENT, "test/plugin.test.js")


def test_rust_snippets(cargo, on_server):
    report = on_server(*cargo("test"), "--test", "oracle")
    assert re.search(r"ok\. [1-9]\d* passed", report), report


def test_rust_example(cargo, on_server):
    # It checks its own counts. The other example is the Rust writer below.
    on_server(CURRENT.rust / "debug/examples/replay_incident")


def test_released_python_client():
    tests = [f"test_{name}.py" for name in ("rpcs", "stream", "security")]
    command = [RELEASE.python, "-m", "pytest", "--quiet", "--tb=short", "-p", "no:cacheprovider"]
    run(*command, *tests, cwd=RELEASE.tree / "clients/python/tests")


def test_released_node_client():
    node_tests(RELEASE, "test/rpcs.test.js", "test/stream.test.js")


@pytest.fixture
def write(cargo, on_server, tmp_path):
    """Gives jobs to the release's writer of a language, on either version of its client."""

    def write(client, language, *jobs):
        writers = RELEASE.tree / "tests/interop"
        command = {
            "python": [client.python, writers / "writer.py"],
            "node": ["node", shutil.copy(writers / "writer.js", client.node)],
            "rust": [client.rust / "debug/examples/guarded_writer"],
        }[language]
        lines = "".join(json.dumps({"user": "ann", **job}) + "\n" for job in jobs)
        flags = [tmp_path / "store", "--timeout-ms", str(PATIENCE * 1000)]
        reports = map(json.loads, on_server(*command, *flags, stdin=lines).splitlines())
        return [report for report in reports if report.pop("event") == "done"]

    return write


@pytest.mark.parametrize("first", LANGUAGES)
def test_what_a_released_client_stored_is_replayed(first, write):
    guarded = {"texts": ["茶 😀\n"]}
    call = {"key": "注文 17", "payload": "café", "result": "a:r:\n茶"}
    large = {"key": "large", "payload": "", "result": "x" * 4_027}
    assert write(RELEASE, first, guarded, call, large) == [
        {"statuses": ["written"], "receipts": [first], "fail_open_count": 0},
        {"result": call["result"]},
        {"result": large["result"]},
    ]
    repeats = [guarded, call | {"result": "ran again"}, call | {"payload": "tea"}, large]
    for language in LANGUAGES:
        assert write(CURRENT, language, *repeats) == [
            {"statuses": ["duplicate"], "receipts": [first], "fail_open_count": 0},
            {"result": call["result"]},
            {"error": "PAYLOAD_MISMATCH"},
            {"error": "RESULT_TOO_LARGE"},
        ], language


@pytest.mark.parametrize("scope", ["user", "session"])
def test_what_the_released_memos_plugin_stored_is_skipped(scope, on_server, tmp_path):
    def add(client):
        program = [client.python, HERE / "memos_writer.py", tmp_path / "rows.json", scope]
        return json.loads(on_server(*program))

    written = add(RELEASE)
    assert all(written.values()), written
    assert add(CURRENT) == dict.fromkeys(written, 0)
