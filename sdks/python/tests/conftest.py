import os
import time
from collections.abc import Iterator
from contextlib import ExitStack

import django
import pymysql
import pytest
from django.conf import settings

from rig import SESSION_ZONE, Rig

os.environ["TZ"] = "PST8PDT,M3.2.0,M11.1.0"
time.tzset()


@pytest.fixture(scope="session")
def rig(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Rig]:
    """With the services running. Tests keep apart by their lines."""
    with ExitStack() as cleanup:
        made = Rig(tmp_path_factory.mktemp("rig"), cleanup)
        made.serve()
        yield made


@pytest.fixture(scope="session")
def tables(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Rig]:
    """With no services, so rows stay as they are written. It is also Django's database."""
    with ExitStack() as cleanup:
        made = Rig(tmp_path_factory.mktemp("tables"), cleanup)
        pymysql.install_as_MySQLdb()
        database = {name.upper(): value for name, value in made.login.items()}
        database |= {"ENGINE": "django.db.backends.mysql", "NAME": made.name, "OPTIONS": {"init_command": SESSION_ZONE}}
        settings.configure(DATABASES={"default": database}, TIME_ZONE=None, LOGGING_CONFIG=None)
        django.setup()
        yield made
