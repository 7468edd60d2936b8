"""Lets Schemathesis send a job file, which the OpenAPI document describes as a string."""

import schemathesis

schemathesis.serializer.alias("application/toml", "text/plain")
