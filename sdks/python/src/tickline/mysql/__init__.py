"""Scheduling in your own transaction, and exactly-once writes, on MySQL or MariaDB.

Both work with a DB-API driver such as PyMySQL, with SQLAlchemy and with Django. None of those is imported here.
"""

from ._job import Job
from ._jobs import Jobs
from ._store import MySqlStore

__all__ = ["Job", "Jobs", "MySqlStore"]
