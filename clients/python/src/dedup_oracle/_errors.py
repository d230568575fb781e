"""The exceptions of the client."""

from grpc import StatusCode


class DedupError(Exception):
    """The base of every error that comes from the oracle or from what it holds."""


class OracleError(DedupError):
    """A call failed. `reason` is stable, and is empty if the failure came with none."""

    def __init__(self, code: StatusCode, message: str, reason: str = "") -> None:
        super().__init__(code, message, reason)
        self.code = code
        self.message = message
        self.reason = reason

    def __str__(self) -> str:
        cause = f"{self.code.name} ({self.reason})" if self.reason else self.code.name
        return _printable(f"{cause}: {self.message}")


class OutOfRange(OracleError, ValueError):
    """An argument that the server would refuse, so it is an error of both kinds."""


class StillPending(DedupError):
    """In strict mode, another writer still held an item when the wait ran out."""


class PayloadMismatch(DedupError):
    """The idempotency key was first used with another payload."""


class ResultTooLarge(DedupError):
    """The function has run for this key, but its result could not be kept for repeats."""


class UnknownReceipt(DedupError):
    """The idempotency key's record was not left by `idempotent`, or its function gave no str."""


class NotWritten(Exception):
    """Raise this from a write that surely stored none of its unsettled items."""


def invalid_argument(reason: str, problem: str) -> OracleError:
    return OracleError(StatusCode.INVALID_ARGUMENT, problem, reason)


def malformed_reply(problem: str) -> OracleError:
    return OracleError(StatusCode.INTERNAL, problem, "REPLY_MALFORMED")


def outdated_server(sign: str) -> OracleError:
    message = f"the server is older than this client; upgrade the server ({sign})"
    return OracleError(StatusCode.UNIMPLEMENTED, message)


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
