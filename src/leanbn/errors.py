"""Every refusal that leanbn makes."""

from __future__ import annotations

from collections.abc import Mapping


class LeanbnError(Exception):
    """A refusal, with a message that says where, what, and what to do."""


class ModelError(LeanbnError, ValueError):
    """A network or a local model that is not well formed. `node` names the culprit, if known."""

    def __init__(self, message: str, node: str | None = None) -> None:
        super().__init__(message)
        self.node = node


class UsageError(LeanbnError, ValueError):
    """An argument that cannot be honoured: an unknown name, a bad option or bad evidence."""


class UnknownName(UsageError, KeyError):
    """A variable or state that does not exist. The message lists the nearest names."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would quote it


class FormatError(LeanbnError, ValueError):
    """A file that cannot be read, or written without loss."""

    def __init__(self, cause: str, file: str | None = None, line: int | None = None) -> None:
        super().__init__(cause, file, line)
        self.cause, self.file, self.line = cause, file, line

    def __str__(self) -> str:
        place = [self.file, None if self.line is None else f"line {self.line}"]
        where = ", ".join(part for part in place if part)
        return f"{where}: {self.cause}" if where else self.cause


class ImpossibleEvidence(LeanbnError):
    """Evidence of probability zero. `findings` is a small part of it that already conflicts."""

    def __init__(self, message: str, findings: Mapping[str, object] | None = None) -> None:
        super().__init__(message)
        self.findings = dict(findings or {})


class TooLarge(LeanbnError):
    """A job refused before allocating. `needed` and `allowed` are in the message's unit."""

    def __init__(self, message: str, needed: float = 0, allowed: float = 0) -> None:
        super().__init__(message)
        self.needed, self.allowed = needed, allowed
