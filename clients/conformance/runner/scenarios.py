"""Reads the scenario files."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from . import Json


class Loader(yaml.SafeLoader):
    """Adds tags for values that are too long to write out."""


TAGS = {
    "!numbered": lambda count, pattern="text $n": [fill(pattern, n=n) for n in range(count)],
    "!repeat": lambda value, count: value * count,
    "!join": lambda *lists: [item for items in lists for item in items],
    "!sha1": lambda texts: [hashlib.sha1(text.encode()).hexdigest() for text in texts],
}
for tag, build in TAGS.items():
    Loader.add_constructor(
        tag, lambda loader, node, build=build: build(*loader.construct_sequence(node, deep=True))
    )


def fill(value: Any, **variables: Any) -> Any:
    """Replaces each `$name`. One that is a whole string keeps its value's type."""
    match value:
        case dict():
            return {fill(k, **variables): fill(v, **variables) for k, v in value.items()}
        case list():
            return [fill(item, **variables) for item in value]
        case str() if "$" in value:
            if value[0] == "$" and value[1:] in variables:
                return variables[value[1:]]
            return re.sub(r"\$(\w+)", lambda found: str(variables.get(found[1], found[0])), value)
    return value


def load(folder: Path) -> Iterator[tuple[str, list[Json]]]:
    for path in sorted(folder.glob("*.yaml")):
        for name, steps in yaml.load(path.read_bytes(), Loader).items():
            if "each" not in steps[0]:
                yield f"{path.stem}: {name}", steps
            for variables in steps[0].get("each", []):
                yield f"{path.stem}: {fill(name, **variables)}", fill(steps[1:], **variables)
