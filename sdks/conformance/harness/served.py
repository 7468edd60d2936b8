"""A line that the real services serve."""

import json
from pathlib import Path
from typing import Any

from .history import Json
from .installation import Installation
from .line import Line
from .worker import Worker

PARTITIONS = 2
ENDS = ("succeeded", "failed", "cancelled", "skipped")


class ServedLine(Line):
    def __init__(self, installation: Installation, program: list[str], folder: Path) -> None:
        super().__init__(installation, installation.name, program, folder)
        self.insert("tickline_lines", partitions=PARTITIONS)
        self._observe(PARTITIONS)

    def start(self, **settings: int) -> Worker:
        """Waits until the services know the worker, which by default no slow machine makes them give up."""
        worker = super().start(**{"grace_ms": 60_000} | settings)
        self.until("the worker in tickline_workers", lambda: self.rows("tickline_workers", worker=worker.id))
        return worker

    def add(self, name: str, handler: str, payload: Any = None, **columns: Any) -> None:
        """Adds a job that is due now, unless `depends_on` is given. With None for that, it runs only on request."""
        if "depends_on" not in columns:
            columns["run_at"] = self.installation.sql("SELECT NOW(3) AS now")[0]["now"]
        self.insert("tickline_jobs", name=name, handler=handler, payload=json.dumps(payload), **columns)

    def insert(self, table: str, **columns: Any) -> None:
        values = ", ".join(f"{column} = %s" for column in ["line", *columns])
        self.installation.sql(f"INSERT INTO {self.prefix}.{table} SET {values}", self.name, *columns.values())

    def rows(self, table: str, **columns: Any) -> list[Json]:
        """This line's rows that have these values."""
        test = " AND ".join(f"{column} <=> %s" for column in ["line", *columns])
        return self.installation.sql(f"SELECT * FROM {self.prefix}.{table} WHERE {test}", self.name, *columns.values())

    def run(self, name: str, state: str, **columns: Any) -> Json:
        """Waits until a job's run is in this state. It fails at once if the run ends in another."""

        def find() -> Json | None:
            rows = self.rows("tickline_run_history", name=name, **{"parent_key": None} | columns)
            return next((row for row in rows if row["state"] in (state, *ENDS)), None)

        row = self.until(f"job {name} to be {state}", find)
        assert row["state"] == state, f"job {name} should be {state}: {row}"
        return row

    def describe(self) -> str:
        runs = [str(row)[:500] for row in self.rows("tickline_run_history")[:10]]
        log = self.installation.log.read_text(errors="replace").splitlines()[-10:]
        return "\n".join([super().describe(), "The history:", *runs, "The services' output:", *log])
