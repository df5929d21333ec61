"""What a check found."""

from collections.abc import Iterator
from typing import Literal

import msgspec

Severity = Literal["ok", "warning", "problem"]

_CLOCK_TOLERANCE_S = 3.0  # MTConnect headers carry whole seconds


class Finding(msgspec.Struct, frozen=True):
    """A problem stops a part from working. With a warning it works, but less well."""

    verdict: Severity
    subject: str
    text: str  # for a warning or a problem, with the remedy
    machine: str | None = None


def clock_findings(subject: str, ahead_s: float | None, consequence: str) -> Iterator[Finding]:
    if ahead_s is None:
        return
    if abs(ahead_s) <= _CLOCK_TOLERANCE_S:
        yield Finding(
            "ok", f"{subject} clock", f"It is within {_CLOCK_TOLERANCE_S:g} s of this computer's clock."
        )
        return
    skew = f"{abs(ahead_s):,.0f} s {'ahead of' if ahead_s > 0 else 'behind'} this computer's clock"
    yield Finding(
        "warning",
        f"{subject} clock",
        f"It is {skew}. {consequence} Set both by NTP, and check their time zones.",
    )
