"""A doubt costs a duplicate, never a memory."""

import asyncio
from collections.abc import Callable
from pathlib import Path

import pytest
from runner import PATIENCE
from runner.driver import Driver
from runner.trial import Trial


@pytest.fixture
def try_writers(
    seed: int,
    drivers: dict[str, Driver],
    run: Callable,
    tmp_path: Path,
    pytestconfig: pytest.Config,
) -> Callable[..., Trial]:
    def try_writers(*, faults: bool) -> Trial:
        call_count = pytestconfig.getoption("calls")
        trial = Trial(seed, list(drivers.values()), tmp_path / "data", faults=faults)
        lost = run(asyncio.wait_for(trial.run(call_count), 10 * PATIENCE + call_count / 5))
        print(f"seed {seed}: {dict(trial.counts)}, {len(trial.ledger.stored_twice)} stored twice")
        if lost:
            pytest.fail(f"{len(lost)} items were dropped and never stored: {lost}")
        assert trial.counts["duplicates"] and trial.counts["deleted"]
        return trial

    return try_writers


def test_no_fault_loses_an_item(try_writers: Callable[..., Trial]) -> None:
    assert try_writers(faults=True).counts["filters that threw"]


def test_without_faults_nothing_is_stored_twice(try_writers: Callable[..., Trial]) -> None:
    assert try_writers(faults=False).ledger.stored_twice == []
