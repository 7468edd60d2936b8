"""Variables that are given as files: `TICKLINE_X_FILE` names a file that holds the value of `TICKLINE_X`."""

import re
from collections.abc import Mapping
from pathlib import Path

from .._errors import WorkerError

_MOST_BYTES = 1 << 20
_IN_FILE = re.compile(r"(TICKLINE_(?:KAFKA_.+|TOPIC_PREFIX|CONCURRENCY|DRAIN_TIMEOUT|GRACE))_FILE")
_OWN_FILE = re.compile(r"_SASL_OAUTHBEARER_(TOKEN|ASSERTION(_PRIVATE_KEY|(_JWT)?_TEMPLATE)?)_FILE$")
"""Properties whose own names end in `.file`."""


def with_files(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that are not empty, with each of the worker's `TICKLINE_X_FILE` replaced by `TICKLINE_X`."""
    variables = {name: value for name, value in environment.items() if value}
    for name in sorted(variables):
        match = _IN_FILE.fullmatch(name)
        if not match or _OWN_FILE.search(name):
            continue
        if match[1] in variables:
            raise WorkerError(f"{match[1]} and {name} are both set; unset one")
        if match[1].endswith("_LOCATION"):
            raise WorkerError(f"{match[1]} names a file itself; set it in place of {name}")
        variables[match[1]] = _read(name, Path(variables.pop(name)))
    return variables


def _read(name: str, path: Path) -> str:
    """No error repeats the path, as the secret itself may be in its place."""
    try:
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
        value = content.decode("utf-8-sig").rstrip("\r\n")
    except OSError as error:
        why = error.strerror
    except UnicodeDecodeError:
        why = "it must be saved as UTF-8 text"
    else:
        if len(content) > _MOST_BYTES:
            why = "it is larger than 1 MiB"
        elif "\0" in value:
            why = "it must be saved as UTF-8 text"
        elif not value:
            why = "it is empty"
        else:
            return value
    raise WorkerError(f"cannot use the file that {name} names: {why}")
