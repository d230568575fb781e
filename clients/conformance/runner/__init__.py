"""Runs any client through its driver, against the real server and behind a relay."""

from typing import Any

Json = dict[str, Any]

# The deadline of all that should succeed, in seconds. Only a broken test waits for it.
PATIENCE = 30
