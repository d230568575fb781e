"""What the two clients have in common that never waits."""

from collections.abc import Callable
from typing import ClassVar

from ._runtime import Runtime
from ._session import Session
from ._settings import Duration, FilePath, resolve_endpoint, seconds, window_seconds
from ._text import require_text


class ClientBase:
    _new_runtime: ClassVar[Callable[[], Runtime]]

    def __init__(
        self,
        address: str | None = None,
        *,
        token: str | None = None,
        ca_cert: FilePath | None = None,
        client_cert: FilePath | None = None,
        client_key: FilePath | None = None,
        namespace: str = "",
        window: Duration | None = None,
        timeout: Duration = 1.0,
        strict: bool = False,
    ) -> None:
        """Checks the settings. The first call connects. Durations are seconds or timedeltas.

        Args:
            address: `host:port`, `http://…` or `https://…`. Default: DEDUP_ORACLE_SERVER, then
                127.0.0.1:50051.
            token: Default: DEDUP_ORACLE_TOKEN.
            ca_cert: A PEM file that turns TLS on. Default: DEDUP_ORACLE_CA_CERT.
            client_cert: Likewise. Default: DEDUP_ORACLE_CLIENT_CERT.
            client_key: Likewise. Default: DEDUP_ORACLE_CLIENT_KEY.
            namespace: For calls that name none.
            window: Shortens the server's window, for calls that give none. At least 1 s.
            timeout: For each request, from when it is first sent, its retries included.
            strict: Makes `filter` and `guard` raise where they would fail open.
        """
        self._session = Session(
            resolve_endpoint(address, token, ca_cert, client_cert, client_key),
            type(self)._new_runtime(),
            require_text(namespace, "namespace"),
            None if window is None else window_seconds(window),
            seconds(timeout, "timeout"),
            strict,
        )

    @property
    def fail_open_count(self) -> int:
        """How many calls in this process went on in spite of a failure."""
        return self._session.state.reporter.fail_open_count

    def __repr__(self) -> str:
        return f"<{type(self).__name__} for {self._session.endpoint.target}>"
