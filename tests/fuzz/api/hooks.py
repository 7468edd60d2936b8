"""What Schemathesis cannot learn from the OpenAPI document."""

from typing import Any
from uuid import uuid4

import schemathesis

# A job file is described as a string.
schemathesis.serializer.alias("application/toml", "text/plain")


@schemathesis.hook
def before_call(
    context: schemathesis.HookContext, case: schemathesis.Case, kwargs: dict[str, Any]
) -> None:
    """Makes a valid key unique, since a call that reuses one is refused unread."""
    key = case.headers.get("Idempotency-Key")
    if isinstance(key, str) and 1 <= len(key) <= 255:
        case.headers["Idempotency-Key"] = uuid4().hex
