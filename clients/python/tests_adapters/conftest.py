import functools
import signal
import uuid
from contextlib import ExitStack, closing, contextmanager

import hosts
import pytest
from hosts.base import Site
from rig.oracle import be_patient
from rig.process import wait_for


def pytest_configure(config):
    # So that the servers are stopped too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    be_patient()
    config.addinivalue_line("markers", "on(*kinds): runs only on these kinds of host")


def pytest_ignore_collect(collection_path):
    """A host's own tests run only in the environment that has it."""
    for name in ("agent_memory", "mem0", "memos"):
        if collection_path.name == f"test_{name}.py":
            return not any(path.startswith(f"{name}.") for path in hosts.installed().values())
    return None


def pytest_generate_tests(metafunc):
    if "kind" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("on")
        # The group keeps one kind's tests in one worker, so that its servers start once.
        kinds = [
            pytest.param(kind, marks=pytest.mark.xdist_group(kind))
            for kind in hosts.installed()
            if marker is None or kind in marker.args
        ]
        metafunc.parametrize("kind", kinds)


@pytest.fixture(scope="session")
def sites(tmp_path_factory):
    """Each kind has its own, so that a test which stops the oracle disturbs no other host."""
    with ExitStack() as stack:
        yield functools.cache(
            lambda _: stack.enter_context(closing(Site(tmp_path_factory.mktemp("site"))))
        )


@pytest.fixture
def site(sites, kind):
    return sites(kind)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@functools.cache
def _start(site, kind, adapter):
    return hosts.load(kind)(site, adapter)


@pytest.fixture
def host(site, kind):
    return _start(site, kind, adapter=True)


@pytest.fixture
def stock(site, kind):
    return _start(site, kind, adapter=False)


@pytest.fixture
def oracle_down(site, host):
    """A context at whose end the oracle is back, empty, and the host has connected again."""

    def reached():
        host.add(uuid.uuid4().hex, ["A probe"])
        with site.oracle.client() as client:
            return client.get_stats(all_namespaces=True).entry_count > 0

    @contextmanager
    def down():
        site.oracle.stop()
        try:
            yield
        finally:
            site.oracle.start()
            wait_for(reached, "the adapter to reach the oracle")

    return down


@pytest.fixture
def user():
    return uuid.uuid4().hex
