"""The example shop, with its process eight hours behind UTC and its database sessions eight ahead."""

import signal
from contextlib import suppress
from datetime import timedelta

import pytest

from rig import PATIENCE, SDK, Rig, command


def test_each_unpaid_order_closes_exactly_once_while_workers_are_killed(
    rig: Rig, monkeypatch: pytest.MonkeyPatch
) -> None:
    url = rig.url().render_as_string(hide_password=False)
    monkeypatch.setenv("SHOP_DATABASE_URL", url)
    import shop

    shop.create_tables()
    with suppress(InterruptedError), shop.engine.begin() as tx:
        shop.place(tx, 100, timedelta(0))
        raise InterruptedError
    with shop.engine.begin() as tx:
        shop.place(tx, 101)
        shop.place(tx, 102)
        for order in range(20):
            shop.place(tx, order, timedelta(seconds=1))
    with shop.engine.begin() as tx:
        assert shop.pay(tx, 101)

    environment = {
        "SHOP_DATABASE_URL": url,
        "PYTHONPATH": f"{SDK / 'tests'}:{SDK / 'examples/shop'}",
        # Each worker takes the last one's place in the group, so that the test need not wait for a session to end.
        "TICKLINE_KAFKA_GROUP_INSTANCE_ID": "shop",
    }
    for moment in ("after", "before", "after"):
        arguments = [command("tickline-worker"), "doomed_shop:worker", "--grace", "2"]
        with rig.process(arguments, DIE=moment, **environment) as doomed:
            assert doomed.wait(PATIENCE) == -signal.SIGKILL
    assert rig.sql("SELECT COUNT(*) > 0 FROM letters") == [(1,)]
    with rig.process([command("tickline-worker"), "shop:worker"], **environment) as survivor:
        runs = "FROM tickline_run_history WHERE line = 'orders' AND handler = 'close' AND name <> 'close-42'"
        rig.until(f"SELECT state, result, COUNT(*) {runs} GROUP BY 1, 2", ("succeeded", "true", 20))
        survivor.terminate()
        assert survivor.wait(PATIENCE) == 0

    assert rig.sql("SELECT order_id FROM letters ORDER BY 1") == [(order,) for order in range(20)]
    assert rig.sql("SELECT id, state FROM orders WHERE state <> 'closed' ORDER BY 1") == [(101, "paid"), (102, "open")]
    due_in = "run_at_ms / 1000 - UNIX_TIMESTAMP() BETWEEN 1200 AND 1801"
    assert rig.sql(f"SELECT name, {due_in} FROM tickline_jobs WHERE name LIKE 'close-10_'") == [("close-102", 1)]
    with shop.engine.begin() as tx:
        assert not shop.pay(tx, 0)
    shop.engine.dispose()
