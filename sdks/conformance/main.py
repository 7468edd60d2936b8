"""Starts the services, and runs the tests on a worker program. `run` calls this, with the servers' variables set."""

import os
import shlex
import shutil
import signal
import sys
from pathlib import Path

import pytest

from harness.installation import Installation

HERE = Path(__file__).parent
# The tests mostly wait, so this need not follow the number of processors.
AT_ONCE = 8


def main(arguments: list[str]) -> int:
    if "--" not in arguments[:-1]:
        print("usage: sdks/conformance/run [PYTEST ARGS] -- PROGRAM [ARGS]", file=sys.stderr)
        return 2
    split = arguments.index("--")
    options, program = arguments[:split], arguments[split + 1 :]
    if shutil.which(program[0]) is None:
        print(f"there is no program {program[0]}; build it first, and make it executable", file=sys.stderr)
        return 2
    os.environ["CONFORMANCE_PROGRAM"] = shlex.join(program)
    tests = os.environ.get("CONFORMANCE_TESTS", "tests")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Installation.create():
        fixed = ["-c", str(HERE / "pyproject.toml"), "-n", str(AT_ONCE), "--maxschedchunk", "1", str(HERE / tests)]
        return pytest.main([*fixed, *options])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
