"""Replaces methods of live objects, once it is sure of their shape."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

_MARK = "_dedup_oracle_wrapper"


class Unrecognised(Exception):
    """The host is not built as its adapter expects."""


class Call:
    """One call of a wrapped method, with its arguments by name."""

    def __init__(self, method: Callable[..., Any], bound: inspect.BoundArguments) -> None:
        self._method = method
        self._bound = bound

    def __getitem__(self, name: str) -> Any:
        return self._bound.arguments[name]

    @property
    def arguments(self) -> dict[str, Any]:
        return dict(self._bound.arguments)

    def run(self, **changes: Any) -> Any:
        """Calls the host's own method."""
        bound = self._bound.signature.bind_partial()
        bound.arguments.update(self._bound.arguments, **changes)
        return self._method(*bound.args, **bound.kwargs)


class Patches:
    """Wrappers that are applied together, so that an unknown host is left untouched."""

    def __init__(self) -> None:
        self._wrappers: dict[tuple[int, str], tuple[Any, Callable[..., Any]]] = {}

    def wrap(self, owner: Any, name: str, around: Callable[[Call], Any], *parameters: str) -> None:
        """Sends calls of `owner.name`, which must have these parameters, to `around`.

        Either both are async, or neither is.
        """
        is_async = inspect.iscoroutinefunction(around)
        method = require_method(owner, name, *parameters, is_async=is_async)
        if is_wrapped(owner, name):
            return
        signature = inspect.signature(method)

        def call(*args: Any, **kwargs: Any) -> Any:
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()
            return around(Call(method, bound))

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            return await call(*args, **kwargs)

        wrapper = functools.wraps(method)(call_async if is_async else call)
        setattr(wrapper, _MARK, True)
        self._wrappers[id(owner), name] = (owner, wrapper)

    def apply(self) -> None:
        for (_, name), (owner, wrapper) in self._wrappers.items():
            setattr(owner, name, wrapper)


def is_wrapped(owner: Any, name: str) -> bool:
    return hasattr(getattr(owner, name, None), _MARK)


def require_attribute(owner: Any, name: str) -> Any:
    if (value := getattr(owner, name, None)) is None:
        raise Unrecognised(f"{_name_of(owner)} has no {name}")
    return value


def require_method(
    owner: Any, name: str, *parameters: str, is_async: bool = False
) -> Callable[..., Any]:
    method: Callable[..., Any] = require_attribute(owner, name)
    if not callable(method) or inspect.iscoroutinefunction(method) != is_async:
        kind = "an async" if is_async else "a plain"
        raise Unrecognised(f"{_name_of(owner)}.{name} is not {kind} method")
    known = inspect.signature(method).parameters
    if missing := [parameter for parameter in parameters if parameter not in known]:
        raise Unrecognised(f"{_name_of(owner)}.{name} has no parameter {missing[0]}")
    return method


def require_version(version: str, oldest: tuple[int, ...], first_unknown: tuple[int, ...]) -> None:
    """Signatures do not show what a host does with the ids that it gets."""
    numbers = tuple(int(number) for number in re.findall(r"\d+", version)[:3])
    if not oldest <= numbers < first_unknown:
        start, end = (".".join(map(str, bound)) for bound in (oldest, first_unknown))
        raise Unrecognised(f"the adapter is for versions from {start} and before {end}")


def is_a(value: Any, class_name: str) -> bool:
    """Like isinstance, without importing a class that this host may lack."""
    return any(base.__name__ == class_name for base in type(value).__mro__)


def _name_of(owner: Any) -> str:
    return str(getattr(owner, "__name__", type(owner).__name__))
