"""The variables that `tickline worker` has for a worker's own settings."""

import re
from collections.abc import Mapping

from ._errors import WorkerError

_UNITS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}
_PART = r"([0-9]{1,20}) *(ms|s|m|h|d) *"
_MOST_MILLIS = 36_525 * _UNITS["d"]


def parse_duration(text: str) -> float | None:
    """The seconds in a text such as `1h30m`, or None if it is no duration."""
    millis = sum(int(count) * _UNITS[unit] for count, unit in re.findall(_PART, text))
    return millis / 1000 if re.fullmatch(f"({_PART})+", text) and millis <= _MOST_MILLIS else None


def count_in(variables: Mapping[str, str], name: str) -> int | None:
    if not (text := variables.get(name, "").strip()):
        return None
    if not re.fullmatch("[0-9]{1,9}", text) or int(text) < 1:
        raise WorkerError(f"{name} must be a whole number, 1 or more, not {text[:40]!r}")
    return int(text)


def duration_in(variables: Mapping[str, str], name: str, least: float = 0) -> float | None:
    if not (text := variables.get(name, "").strip()):
        return None
    if (value := parse_duration(text)) is None or value < least:
        raise WorkerError(
            f"{name} must be a duration from {least} s to 100 years, in whole ms, s, m, h or d, such as 30s or 1h30m, "
            f"not {text[:40]!r}"
        )
    return value
