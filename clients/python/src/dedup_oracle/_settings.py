"""Turns options and environment variables into checked settings."""

import codecs
import os
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

from grpc import StatusCode

from ._errors import OutOfRange

Duration = float | timedelta
FilePath = str | os.PathLike[str]

MAX_LEASE_SECONDS = 86_400

_DEFAULT_ADDRESS = "127.0.0.1:50051"
_DEFAULT_PORTS = {"http": 80, "https": 443}
# The most that a protobuf Duration holds: 10,000 years.
_MAX_SECONDS = 315_576_000_000


@dataclass(frozen=True)
class Tls:
    """The contents of the PEM files."""

    ca_cert: bytes | None
    client_cert: bytes | None
    client_key: bytes | None = field(repr=False)


@dataclass(frozen=True)
class Endpoint:
    """Where the server is, and how to be let in."""

    target: str
    tls: Tls | None
    token: str = field(repr=False)


def resolve_endpoint(
    address: str | None,
    token: str | None,
    ca_cert: FilePath | None,
    client_cert: FilePath | None,
    client_key: FilePath | None,
) -> Endpoint:
    scheme, target = _parse_address(address or _variable("server") or _DEFAULT_ADDRESS)
    tls = Tls(
        _read_pem("ca_cert", ca_cert),
        _read_pem("client_cert", client_cert),
        _read_pem("client_key", client_key),
    )
    has_files = bool(tls.ca_cert or tls.client_cert or tls.client_key)
    if has_files and scheme == "http":
        raise ValueError("TLS files were given, but an http:// address is plaintext; use https://")
    if bool(tls.client_cert) != bool(tls.client_key):
        raise ValueError("client_cert and client_key must be given together")
    token = (_variable("token") if token is None else token).strip()
    if not (token.isascii() and token.isprintable()):
        raise ValueError("the token must be printable ASCII")
    return Endpoint(target, tls if has_files or scheme == "https" else None, token)


def seconds(value: Duration, name: str, *, allow_zero: bool = False) -> float:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if not isinstance(value, int | float):
        raise TypeError(f"{name} must be seconds or a timedelta, not {type(value).__name__}")
    if not (0 < value <= _MAX_SECONDS or (allow_zero and value == 0)):
        least = "0 or more" if allow_zero else "above 0"
        raise ValueError(f"{name} is {value} s; it must be {least}, and at most 10,000 years")
    return value


def window_seconds(window: Duration) -> float:
    if (length := seconds(window, "window")) < 1:
        problem = f"window is {length:g} s; it must be at least 1 s"
        raise OutOfRange(StatusCode.INVALID_ARGUMENT, problem, "WINDOW_INVALID")
    return length


def lease_seconds(lease: Duration) -> float:
    if (length := seconds(lease, "lease")) > MAX_LEASE_SECONDS:
        problem = f"lease is {length:g} s; it must be at most 24 h"
        raise OutOfRange(StatusCode.INVALID_ARGUMENT, problem, "LEASE_INVALID")
    return length


def _variable(option: str) -> str:
    return os.environ.get(f"DEDUP_ORACLE_{option.upper()}", "")


def _parse_address(address: str) -> tuple[str, str]:
    """Returns the scheme, which may be empty, and `host:port`."""
    if "@" in address:
        raise ValueError("the address must not hold credentials; pass a token")
    problem = f"the address is {address!r}; it must be host:port, http://… or https://…"
    try:
        url = urlsplit(address.strip() if "://" in address else f"//{address.strip()}")
        port = _DEFAULT_PORTS.get(url.scheme) if url.port is None else url.port
    except ValueError:
        raise ValueError(problem) from None
    has_extras = url.path not in ("", "/") or url.query or url.fragment
    if url.scheme not in ("", *_DEFAULT_PORTS) or not url.hostname or not port or has_extras:
        raise ValueError(problem)
    host = f"[{url.hostname}]" if ":" in url.hostname else url.hostname
    return url.scheme, f"{host}:{port}"


def _read_pem(option: str, path: FilePath | None) -> bytes | None:
    path = _variable(option) if path is None else os.fspath(path)
    if not path:
        return None
    if "-----BEGIN" in path:
        raise ValueError(f"{option} must be the path of a PEM file, not its contents")
    try:
        contents = Path(path).read_bytes()
    except OSError as error:
        raise ValueError(f"{option}: cannot read {path!r}: {error.strerror}") from error
    # PowerShell writes UTF-16, and gRPC takes a file that it cannot read for an outage.
    encoding = "utf-16" if contents.startswith(codecs.BOM_UTF16_LE) else "utf-8-sig"
    text = contents.decode(encoding, "replace").replace("\r\n", "\n").replace("\r", "\n")
    if "-----BEGIN" not in text:
        raise ValueError(f"{option}: {path!r} is not a PEM file")
    return text.encode()
