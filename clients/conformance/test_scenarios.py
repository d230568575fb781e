from collections.abc import Callable
from pathlib import Path

import pytest
from runner import Json
from runner.scenarios import load

SCENARIOS = [
    pytest.param(steps, id=name) for name, steps in load(Path(__file__).parent / "scenarios")
]


@pytest.mark.parametrize("steps", SCENARIOS)
def test_scenario(steps: list[Json], play: Callable) -> None:
    play(steps)
