"""What a handler gets, and records that are strange."""

import json
import time
from typing import Any

from harness.history import rfc3339, seconds
from harness.played import TRACE, PlayedLine, do

HUGE = 123456789012345678901234567890123456789012345678901234567891


def exact(value: Any) -> str:
    """Tells 1 from 1.0 and from true."""
    return json.dumps(value, sort_keys=True)


def test_any_json_reaches_the_handler_and_comes_back_with_exact_integers(line: PlayedLine) -> None:
    deep: Any = 1
    for _ in range(63):
        deep = [deep]
    integers = [2**53 + 1, 2**63 - 1, -(2**63), 2**63 + 1, 2**64 + 1, HUGE, -HUGE]
    text = "对账 ✅ \x00\x1f\u2028 \"'\\ </script> \U0001f600"
    payloads: list[Any] = [
        *integers,
        {"in": [{"side": integers}]},
        0,
        False,
        "",
        [],
        {},
        0.1,
        text,
        {text: None},
        deep,
        None,
    ]
    line.start()
    runs = line.offer(*(line.event("echo", payload) for payload in payloads))
    for run, payload in zip(runs, payloads, strict=True):
        assert exact(line.ended(run, "succeeded").get("result")) == exact(payload), "the payload was changed"
    for number in (2**53, 2**63 - 2, -(2**63)):
        result = line.ended(line.send("typed", {"n": number}), "succeeded")["result"]
        assert exact(result) == exact(number + 1), "an integer was changed"


def test_the_handler_is_told_all_about_its_run_whichever_topic_brings_it(line: PlayedLine) -> None:
    worker = line.start()
    told = {
        "name": "对账 #1",
        "attempt": 3,
        "delivery": 5,
        "tenant": "店 7",
        "routing_key": "shop/7",
        "priority": -4,
        "shard": 0,
        "shards": 9,
        "checkpoint": {"page": HUGE},
        "parents": {"billing/import": {"rows": HUGE}, "ops/copy": False},
        "parent_states": {"billing/import": "succeeded", "ops/copy": "succeeded", "ops/load": "failed"},
        "workflow_payload": {"month": "2026-12", "id": HUGE},
    }
    first = line.event("context", key="k 1 ✅", fire_at="2020-02-29T18:00:00.123456789Z", **told)
    second = line.event("context", key="k" * 400, fire_at="2020-03-01T02:00:00.123+08:00", **told)
    for run in [*line.offer(first), line.place(worker, second)]:
        context = line.ended(run, "succeeded")["result"]
        expected = told | {"key": run.key, "line": line.name, "handler": "context", "fire_at_ms": 1582999200123}
        assert {name: exact(context.get(name)) for name in expected} == {n: exact(v) for n, v in expected.items()}
        assert context["traceparent"].split("-")[1] == TRACE

    bare = line.ended(line.send("context"), "succeeded")["result"]
    absent = ["tenant", "routing_key", "shard", "shards", "checkpoint", "workflow_payload"]
    assert {name: bare.get(name) for name in absent} == dict.fromkeys(absent)
    assert not bare.get("priority") and not bare.get("parents") and not bare.get("parent_states")


def test_unknown_fields_are_ignored_everywhere(line: PlayedLine) -> None:
    worker, gate = line.start(), line.gate()
    new: dict[str, Any] = {"from_the_future": {"a": [HUGE, None]}}
    (run,) = line.offer(line.event("act", [gate.wait], **new) | new)
    line.running(run)
    line.tell(worker, **new)
    line.tell(None, cancel=[run._asdict() | new], **new)
    line.ended(run, "cancelled")
    assert line.ended(line.place(worker, line.event("echo", 7, **new) | new), "succeeded")["result"] == 7


def test_a_record_that_is_no_run_is_reported_and_holds_nothing_up(line: PlayedLine) -> None:
    worker, keyless = line.start(), line.event("echo")
    del keyless["data"]["key"]
    texts = ["not json", "[]", "{}", "null", json.dumps(keyless), json.dumps(line.event("echo", delivery="one"))]
    values = [*(text.encode() for text in texts), b"\xff\xfe bytes", b"", None, "长".encode() * 100_000]
    # Each of these grows sixfold in a report, so that they do not fit one record.
    values += [b"\x01" * 60_000] * 4
    line.write(line.runs, values)
    line.write(line.control, [b"not json", b"[]", None, b'{"cancel": 7}'])
    line.ended(line.send("echo"), "succeeded")
    line.heard(worker)

    reported = {record["offset"]: record for record in line.history.every("undecodable")}
    assert sorted(reported) == list(range(len(values))), "each record that is no run must be reported as undecodable"
    assert all(one["topic"] == line.runs and one["partition"] == 0 and one["error"] for one in reported.values())
    assert [reported[offset]["value"] for offset in range(len(texts))] == texts
    assert reported[6]["value"].endswith(" bytes")
    cut = reported[9]["value"]
    assert cut.startswith("长" * 20_000) and cut.endswith("长… [cut]") and len(cut.encode()) <= 64 * 1024


def test_what_the_worker_cannot_run_is_answered_and_not_started(line: PlayedLine) -> None:
    line.start()
    unknown, script = line.send("nobody-has-this"), line.send("echo", script="echo hello")
    assert "nobody-has-this" in line.ended(unknown, "no_handler")["error"]
    line.ended(script, "no_handler")
    unfit = [line.send("typed", {"n": "text"}), line.send("typed", [True])]
    for run in unfit:
        line.ended(run, "bad_payload")
    assert [line.history.noted(run) for run in (unknown, script, *unfit)] == [[]] * 4


def test_a_run_is_not_started_after_its_start_by_even_if_it_came_in_time(line: PlayedLine) -> None:
    worker, gate = line.start(), line.gate()
    late = line.send("echo", start_by=rfc3339(time.time() - 3600))
    assert not line.ended(late, "expired").get("started_at")
    line.ended(line.send("echo", start_by=rfc3339(time.time() + 3600)), "succeeded")

    line.running(line.act(gate.wait, routing_key="k"))
    start_by = time.time() + 1
    waiting = line.send("echo", routing_key="k", start_by=rfc3339(start_by))
    line.heartbeat(worker, "after start_by", lambda beat: seconds(beat["at"]) > start_by + 0.6)
    gate.open()
    line.ended(waiting, "expired")
    assert not line.history.noted(late) and not line.history.noted(waiting)


def test_runs_of_one_routing_key_start_one_after_another_in_order_and_hold_up_no_other(line: PlayedLine) -> None:
    line.start()
    gate = line.gate()
    first = line.act(gate.wait, routing_key="a")
    # Not even a higher priority overtakes within a key.
    rest = line.offer(*(line.event("act", [], routing_key="a", priority=index % 3) for index in range(20)))
    line.running(first)
    line.ended(line.send("echo", routing_key="b"), "succeeded")
    assert not any(line.history.noted(run) for run in rest), "a run started beside another of its routing key"
    gate.open()
    for run in rest:
        line.ended(run, "succeeded")
    order = [(entry.delivery, entry.event) for entry in line.history.journal if entry.delivery in (first, *rest)]
    assert order == [(run, event) for run in (first, *rest) for event in ("start", "end")]


def test_two_deliveries_of_one_key_never_run_at_once(line: PlayedLine) -> None:
    worker, gate = line.start(), line.gate()
    first = line.act(gate.wait, do("fail", error="lost"))
    line.running(first)
    second = line.place(worker, line.event("act", [], key=first.key, delivery=2))
    line.claimed(second)
    line.heard(worker)
    line.beats(worker, 2)
    assert not line.history.noted(second), "two deliveries of one key ran at once"
    gate.open()
    line.ended(second, "succeeded")
