"""A user's function, with what its signature says."""

import inspect
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, get_type_hints

from msgspec import Raw

from ._errors import BadPayload
from ._json import UNREADABLE, Decode, decoder


class Handler:
    """Made when the worker starts, because an annotation may name a class that is defined after the function."""

    def __init__(self, function: Callable[..., object], cleanup_time: float) -> None:
        self.function = function
        self.cleanup_time = cleanup_time
        self.is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
        self._decode = _payload_decoder(function)

    def arguments(self, payload: Raw) -> tuple[object, ...]:
        """What follows the context."""
        try:
            return (self._decode(payload),) if self._decode else ()
        except UNREADABLE as error:
            raise BadPayload(f"the payload does not fit the handler: {error}") from error


def _payload_decoder(function: Callable[..., object]) -> Decode | None:
    signature, name = inspect.signature(function), getattr(function, "__qualname__", function)
    if not _takes(signature, 2):
        if not _takes(signature, 1):
            raise TypeError(f"the handler {name} must take (ctx) or (ctx, payload), not {signature}")
        return None
    parameter = [*signature.parameters.values()][:2][-1]
    if parameter.annotation is parameter.empty or parameter.kind is parameter.VAR_POSITIONAL:
        return decoder(Any)
    # This annotation alone: the others may name what is imported only for a type checker.
    holder = SimpleNamespace(__annotations__={"payload": parameter.annotation})
    scope = getattr(inspect.unwrap(function), "__globals__", None) or vars(inspect.getmodule(function) or holder)
    try:
        return decoder(get_type_hints(holder, scope, include_extras=True)["payload"])
    except (NameError, TypeError) as error:
        raise TypeError(f"the handler {name} cannot take its payload as {parameter.annotation!r}: {error}") from error


def _takes(signature: inspect.Signature, count: int) -> bool:
    try:
        signature.bind(*range(count))
    except TypeError:
        return False
    return True
