"""The SDK as its users get it."""

import re
import subprocess
import sys
import venv
from pathlib import Path

from rig import CHECKOUT, PATIENCE, SDK, Rig


def first_block(page: Path, language: str) -> str:
    return str(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)[0])


def test_the_wheel_runs_the_readmes_job_with_the_manuals_worker_outside_the_checkout(rig: Rig, tmp_path: Path) -> None:
    pip, python = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"], tmp_path / "env/bin/python"
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, SDK], check=True)
    venv.create(tmp_path / "env", symlinks=True)
    install = ["install", "--no-compile", "--constraint", str(SDK / "requirements-dev.txt")]
    subprocess.run([*pip, "--python", python, *install, *tmp_path.glob("*.whl")], check=True)
    assert len([*tmp_path.glob("env/lib/*/site-packages/tickline/py.typed")]) == 1
    assert (tmp_path / "env/bin/tickline-worker").exists()

    program = first_block(CHECKOUT / "docs/python.md", "python")
    assert program == first_block(SDK / "README.md", "python")
    assert len(program.splitlines()) <= 10
    (tmp_path / "worker.py").write_text(program)
    with rig.process([python, "-I", tmp_path / "worker.py"]) as worker:
        rig.sql(first_block(CHECKOUT / "README.md", "sql"))
        attempt = "SELECT outcome, log FROM tickline_attempt_history WHERE line = 'orders' AND name = 'close-42'"
        rig.until(attempt, ("succeeded", "closing order 42\n"))
        worker.terminate()
        assert worker.wait(PATIENCE) == 0
