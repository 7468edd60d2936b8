"""With the real services: jobs are rows, and what the worker did must show in the history."""

import json

from harness.history import Delivery
from harness.played import do
from harness.served import ServedLine

HUGE = 2**100 + 1


def test_a_job_is_retried_from_its_checkpoint_and_its_story_is_in_the_history(served: ServedLine) -> None:
    served.start()
    first = [do("checkpoint", value={"page": HUGE}), do("log", text="第一次", times=1), do("fail", error="no stock")]
    second = [do("progress", done=25, total=25, note="rows"), do("return", value=HUGE)]
    steps = [step | {"delivery": 1} for step in first] + second
    served.add("export", "act", steps, max_attempts=2, backoff="100ms")
    served.add("slow", "act", [served.gate().wait], timeout="500ms")
    served.add("unfit", "typed", {"n": "text"}, max_attempts=5)

    run = served.run("export", "succeeded")
    assert (run["attempts"], json.loads(run["result"]), run["progress_done"]) == (2, HUGE, 25)
    (failed,) = served.rows("tickline_attempt_history", name="export", delivery=1)
    assert "no stock" in failed["error"] and failed["log"].startswith("第一次\n")
    served.catch_up()
    assert served.history.offers[Delivery(run["run_key"], 2)][0].run["checkpoint"] == {"page": HUGE}
    assert served.run("slow", "failed")["reason"] == "timed_out"
    assert served.run("unfit", "failed")["attempts"] == 1


def test_a_map_step_its_subtasks_and_its_reduce_step_run(served: ServedLine) -> None:
    served.start()
    steps = [do("emit", handler="typed", payload={"n": 2**53}, times=20), do("reduce", handler="sum")]
    served.add("words", "act", steps)
    served.run("words", "succeeded")
    (reduce,) = served.rows("tickline_run_history", name="words", handler="sum")
    assert json.loads(reduce["result"]) == {"count": 20, "sum": 20 * (2**53 + 1)}


def test_a_step_hears_of_its_parents_and_a_run_with_nothing_to_do_is_skipped(served: ServedLine) -> None:
    served.start()
    served.add("first", "act", [served.gate().wait], depends_on=None)
    served.add("idle", "act", [do("nothing_to_do")], depends_on='["first"]')
    served.add("last", "context", depends_on='["first", "idle"]', run_if="all_ended")
    served.until("the jobs to be read", lambda: not served.rows("tickline_jobs", state="new"))
    steps = [do("return", value=HUGE)]
    served.insert("tickline_requests", name="first", action="run", payload=json.dumps(steps))
    context = json.loads(served.run("last", "succeeded")["result"])
    assert context["parent_states"] == {f"{served.name}/first": "succeeded", f"{served.name}/idle": "skipped"}
    assert (context["parents"][f"{served.name}/first"], context["workflow_payload"]) == (HUGE, steps)
    assert served.run("idle", "skipped")["reason"] == "nothing_to_do"


def test_an_operators_cancel_and_drain_reach_the_worker(served: ServedLine) -> None:
    worker, gate = served.start(), served.gate()
    served.add("import", "act", [gate.wait])
    served.add("unwanted", "act", [served.gate().wait])
    unwanted = Delivery(served.run("unwanted", "running")["run_key"], 1)
    served.noted("start", unwanted)
    served.insert("tickline_requests", name="unwanted", action="cancel")
    served.noted("stopped", unwanted)
    served.run("unwanted", "cancelled")

    worker.may_exit = True
    served.run("import", "running")
    served.installation.tickline("workers", "drain", f"{served.name}/{worker.id}")
    served.heartbeat(worker, "that says draining", lambda beat: beat["state"] == "draining")
    gate.open()
    served.left(worker)
    served.run("import", "succeeded")
    served.until("the worker to be offline", lambda: served.rows("tickline_workers", state="offline"))


def test_a_broadcast_reaches_each_worker_and_a_backlog_moves_from_a_full_one(served: ServedLine) -> None:
    full, gate = served.start(concurrency=1), served.gate()
    served.add("long", "act", [gate.wait])
    served.run("long", "running")
    for index in range(6):
        served.add(f"short-{index}", "echo", index)
    free = served.start()
    assert {served.run(f"short-{index}", "succeeded")["worker"] for index in range(6)} == {free.id}
    gate.open()
    served.run("long", "succeeded")

    served.add("all", "context", broadcast=True)
    served.run("all", "succeeded")
    parts = [row for row in served.rows("tickline_run_history", name="all") if row["parent_key"]]
    assert {row["worker"] for row in parts} == {full.id, free.id}
    assert sorted(json.loads(row["result"])["shard"] for row in parts) == [0, 1]


def test_the_run_of_a_killed_worker_goes_to_another_and_uses_no_attempt(served: ServedLine) -> None:
    doomed, gate = served.start(grace_ms=4000, session_ms=6000), served.gate()
    served.add("export", "act", [gate.wait, do("return", value="done")])
    served.until("the handler to start", lambda: served.history.journal)
    doomed.kill()
    gate.open()
    heir = served.start()
    run = served.run("export", "succeeded")
    assert (run["worker"], run["attempts"], run["result"]) == (heir.id, 1, '"done"')
