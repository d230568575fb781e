import asyncio
from collections.abc import Awaitable, Callable, Iterator

import pytest

pytest.register_assert_rewrite("runner")

from runner import PATIENCE, Json  # noqa: E402
from runner.driver import Driver  # noqa: E402
from runner.server import Server  # noqa: E402
from runner.stage import Stage  # noqa: E402


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.addoption
    add("--driver", action="append", default=[], metavar="NAME=COMMAND", help="a client to test")
    add("--seeds", default="1-2", metavar="FIRST-LAST", help="the seeds of the promise test")
    add("--calls", type=int, default=400, help="how many calls each seed makes")


def commands(config: pytest.Config) -> dict[str, str]:
    if not config.getoption("driver"):
        raise pytest.UsageError("name at least one client, with --driver=NAME=COMMAND")
    return dict(option.split("=", 1) for option in config.getoption("driver"))


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "language" in metafunc.fixturenames:
        metafunc.parametrize("language", commands(metafunc.config))
    if "seed" in metafunc.fixturenames:
        first, _, last = metafunc.config.getoption("seeds").partition("-")
        metafunc.parametrize("seed", range(int(first), int(last or first) + 1))


@pytest.fixture(scope="session")
def run() -> Iterator[Callable[[Awaitable], object]]:
    """One loop serves all tests, so that they can share processes."""
    with asyncio.Runner() as runner:
        yield runner.run


@pytest.fixture(scope="session")
def server(run: Callable) -> Iterator[Server]:
    """Shared by the scenarios, which keep apart by user."""
    server = run(Server().start())
    yield server
    run(server.close())


@pytest.fixture(scope="session")
def drivers(pytestconfig: pytest.Config, run: Callable) -> Iterator[dict[str, Driver]]:
    drivers = {name: Driver(name, command) for name, command in commands(pytestconfig).items()}
    yield drivers
    for driver in drivers.values():
        run(driver.kill())


@pytest.fixture
def play(
    language: str, drivers: dict[str, Driver], server: Server, run: Callable
) -> Callable[[list[Json]], None]:
    async def play(steps: list[Json]) -> None:
        stage = Stage(drivers[language], list(drivers.values()), server)
        try:
            await asyncio.wait_for(stage.run(steps), 10 * PATIENCE)
        except Exception:
            print("The client's log:", *drivers[language].log, sep="\n")
            for driver in drivers.values():
                await driver.kill()
            raise

    return lambda steps: run(play(steps))
