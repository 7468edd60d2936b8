"""Map steps and reduce steps."""

from typing import Any

from harness.history import Delivery
from harness.played import PlayedLine, do
from harness.worker import Worker

from .test_output import nested


def emitted(line: PlayedLine, run: Delivery) -> list[tuple[str, Any]]:
    chunks = line.history.items("subtasks", run)
    return [(item["handler"], item["payload"]) for chunk in chunks for item in chunk["items"]]


def requests(line: PlayedLine, run: Delivery, first: int) -> int:
    return line.history.every("results_wanted").count({"key": run.key, "first": first})


def answer(line: PlayedLine, worker: Worker, run: Delivery, first: int, results: list[Any]) -> None:
    """Answers each request for one page twice, until the step asks for the next page or ends."""
    answered = 0

    def has_moved_on() -> object:
        nonlocal answered
        for _ in range(answered, 2 * requests(line, run, first)):
            line.tell(worker, results={"key": run.key, "first": first, "results": results})
            answered += 1
        return line.history.items("finished", run) or (results and requests(line, run, first + len(results)))

    line.until(f"{run} to take the page at {first}", has_moved_on)


def test_a_map_step_sends_its_subtasks_in_chunks_and_then_their_total(line: PlayedLine) -> None:
    line.start()
    kinds = [("echo", "x" * 1000, 900), ("typed", "y" * 250_000, 4), ("echo", 2**70 + 1, 1), ("echo", None, 1)]
    steps = [do("emit", handler=handler, payload=payload, times=times) for handler, payload, times in kinds]
    run = line.act(*steps, do("reduce", handler="sum"))
    end = line.ended(run, "succeeded")
    assert (end.get("subtasks"), end.get("reduce")) == (906, "sum")
    is_same = emitted(line, run) == [(handler, payload) for handler, payload, times in kinds for _ in range(times)]
    assert is_same, "the subtasks are not those that were emitted"

    for payload in ("x" * 256 * 1024, nested(65)):
        refused = line.act(do("emit", handler="echo", payload=payload, times=1))
        line.ended(refused, "failed", "failed_permanently")
        assert not emitted(line, refused)


def test_a_later_delivery_of_a_map_step_that_succeeded_sends_all_subtasks_again(line: PlayedLine) -> None:
    line.start()
    steps = [do("emit", handler="echo", payload=7, times=3), do("reduce", handler="sum"), do("return", value="split")]
    for delivery in (1, 2):
        run = line.act(*steps, key="map", delivery=delivery)
        end = line.ended(run, "succeeded")
        assert (end.get("subtasks"), end.get("reduce"), end.get("result")) == (3, "sum", "split")
        assert emitted(line, run) == [("echo", 7)] * 3


def test_a_reduce_step_asks_for_each_page_and_again_if_no_answer_comes(line: PlayedLine) -> None:
    worker = line.start()
    run, forgotten = line.send("sum", shards=5), line.send("sum", shards=2)
    line.until("a second request for the first page", lambda: requests(line, run, 0) >= 2)
    line.tell(worker, results={"key": "another step", "first": 0, "results": [1000] * 5})
    answer(line, worker, run, 0, [2**53, None, 1])
    answer(line, worker, run, 3, [10, 100])
    assert line.ended(run, "succeeded")["result"] == {"count": 5, "sum": 2**53 + 111}

    answer(line, worker, forgotten, 0, [])
    line.ended(forgotten, "failed", "failed_permanently")
