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


@schemathesis.hook
def before_load_schema(
    context: schemathesis.HookContext, raw_schema: dict[str, Any]
) -> None:
    """The API reads a missing body as `{}`, which is valid where no field is required.

    The document goes on requiring those bodies, or generated clients would change.
    """
    for path in raw_schema["paths"].values():
        for operation in path.values():
            body = operation.get("requestBody", {})
            json = body.get("content", {}).get("application/json", {})
            name = json.get("schema", {}).get("$ref", "").rpartition("/")[2]
            schema = raw_schema["components"]["schemas"].get(name, {})
            if schema.get("type") == "object" and "required" not in schema:
                body["required"] = False
