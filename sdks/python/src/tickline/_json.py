"""Users' values to and from JSON, and the limits on their size."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Raw

KIB = 1024
NULL = Raw(b"null")
ABSENT = Raw()
RESULT_BYTES = 64 * KIB
PAYLOAD_BYTES = 256 * KIB
_DEPTH = 64
_CUT_MARK = "… [cut]"

Decode = Callable[[Raw], Any]
"""Raises one of `UNREADABLE`."""

UNREADABLE = (msgspec.DecodeError, ValueError, RecursionError)


def _dump_model(value: Any) -> Raw:
    serializer = getattr(value, "__pydantic_serializer__", None)
    if serializer is None:
        raise TypeError(f"a {type(value).__name__} has no JSON form")
    return Raw(serializer.to_json(value, by_alias=True))


def _load_model(kind: Any, value: Any) -> Any:
    if not hasattr(kind, "__pydantic_validator__"):
        raise TypeError(f"JSON cannot be read as {kind!r}")
    return kind.__pydantic_validator__.validate_json(msgspec.json.encode(value))


_encoder = msgspec.json.Encoder(enc_hook=_dump_model)


def encode(value: object, what: str) -> bytes:
    """Raises `ValueError`, whose message starts with `what`."""
    try:
        return _encoder.encode(value)
    except (TypeError, ValueError, RecursionError, OverflowError) as error:
        raise ValueError(f"{what} is not JSON: {error}") from error


def encode_within(value: object, what: str, max_bytes: int) -> bytes:
    """As `encode`, for a value that is refused, and not cut, if it is too large or too deep."""
    text = encode(value, what)
    if len(text) > max_bytes:
        raise ValueError(f"{what} has {len(text)} bytes, over the limit of {max_bytes // KIB} KiB; pass a reference")
    if text.count(b"[") + text.count(b"{") >= _DEPTH and _is_too_deep(msgspec.json.decode(text)):
        raise ValueError(f"{what} is over {_DEPTH} levels deep; flatten it")
    return text


def _is_too_deep(value: object) -> bool:
    """Counts as MySQL does: a scalar or an empty container is one level."""
    level = [value]
    for _ in range(_DEPTH):
        containers = (list(each.values()) if isinstance(each, dict) else each for each in level)
        level = [item for items in containers if isinstance(items, list) for item in items]
    return bool(level)


def encode_result(value: object) -> Raw:
    """A result as the history keeps it. `None` is no result."""
    text = encode(value, "the handler's result")
    if len(text) > RESULT_BYTES:
        # Quoting at most doubles JSON text.
        head = text[: RESULT_BYTES // 2 - 32].decode(errors="ignore")
        text = _encoder.encode({"cut": True, "bytes": len(text), "head": head})
    return ABSENT if text == b"null" else Raw(text)


@lru_cache(maxsize=1024)
def decoder(kind: Any) -> Decode:
    validator = getattr(kind, "__pydantic_validator__", None)
    if validator is not None:
        return lambda raw: validator.validate_json(bytes(raw))
    return msgspec.json.Decoder(kind, dec_hook=_load_model).decode


def cut(text: str, max_bytes: int) -> str:
    """Text that is valid UTF-8 and fits, with a mark if its end had to go."""
    data = text.encode(errors="replace")
    if len(data) <= max_bytes:
        return data.decode()
    return data[: max_bytes - len(_CUT_MARK.encode())].decode(errors="ignore") + _CUT_MARK
