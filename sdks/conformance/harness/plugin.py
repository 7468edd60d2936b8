"""The fixtures `line` and `served`. A test that has one ends with the check of the rules that always hold."""

import os
import shlex
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path

import pytest

from .installation import Installation
from .line import Line
from .played import PlayedLine
from .served import ServedLine


@pytest.fixture(scope="session")
def installation() -> Installation:
    return Installation.current()


@pytest.fixture
def program() -> list[str]:
    return shlex.split(os.environ["CONFORMANCE_PROGRAM"])


@pytest.fixture
def line(installation: Installation, program: list[str], tmp_path: Path) -> Iterator[PlayedLine]:
    with closing(PlayedLine(installation, program, tmp_path)) as line:
        yield line


@pytest.fixture
def served(installation: Installation, program: list[str], tmp_path: Path) -> Iterator[ServedLine]:
    with closing(ServedLine(installation, program, tmp_path)) as line:
        yield line


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> Generator[None, object, object]:
    lines = [value for value in pyfuncitem.funcargs.values() if isinstance(value, Line)]
    try:
        outcome = yield
        for one in lines:
            one.conclude()
        return outcome
    except BaseException:
        for one in lines:
            pyfuncitem.add_report_section("call", "line", one.describe())
        raise
