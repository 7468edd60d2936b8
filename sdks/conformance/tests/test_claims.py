"""Claim before you run: acknowledgements, commits, rebalances, and Kafka's absence."""

from harness import frames
from harness.history import Delivery
from harness.played import PlayedLine, do


def test_nothing_is_committed_started_or_sent_until_the_claim_is_acknowledged(line: PlayedLine) -> None:
    worker, event = line.start(), line.event("echo")
    run = Delivery.of(event["data"])
    with line.withholding(worker, lambda report: report.names("started", run)) as withheld:
        line.offer(event)
        line.until("the claim", lambda: withheld)
        line.group_beats(worker, 4)
        committed = [one.commit.offsets for one in worker.relay.commits if any(one.commit.offsets.values())]
        assert line.history.items("queued", run) or not committed, "the offset was committed before the acknowledgement"
        assert not line.history.noted(run), "the handler started before the acknowledgement"
        assert len({report.raw for report in withheld}) == 1, "a report was sent before the last was acknowledged"
    line.ended(run, "succeeded")


def test_a_handler_waits_for_the_answer_to_the_commit(line: PlayedLine) -> None:
    worker = line.start()
    line.joined(worker)
    worker.relay.hold_commits(True)
    run = line.send("echo")
    line.until("the commit", lambda: worker.relay.commits or line.history.noted(run))
    line.beats(worker, 3)
    assert not line.history.noted(run), "the handler started before the commit was answered"
    worker.relay.hold_commits(False)
    line.ended(run, "succeeded")


def test_a_queued_run_and_a_placed_one_wait_for_the_acknowledgement_of_their_start(line: PlayedLine) -> None:
    worker, gate = line.start(), line.gate()
    line.running(line.act(gate.wait, routing_key="k"))
    queued, event = line.send("echo", routing_key="k"), line.event("echo")
    line.reported("queued", queued)
    for run, release in [(queued, gate.open), (Delivery.of(event["data"]), lambda: line.place(worker, event))]:
        with line.withholding(worker, lambda report: "started" in report.body) as withheld:
            release()
            line.until("the start", lambda: withheld)
            line.group_beats(worker, 3)
            assert not line.history.noted(run), "the handler started before the acknowledgement"
        line.ended(run, "succeeded")


def test_a_commit_that_meets_a_rebalance_is_tried_again(line: PlayedLine) -> None:
    worker = line.start()
    line.joined(worker)
    worker.relay.refuse_commits_with = frames.REBALANCE_IN_PROGRESS
    run = line.send("echo")
    line.until("a second try of the commit", lambda: len(worker.relay.commits) >= 2 or line.history.noted(run))
    assert not line.history.noted(run), "the handler started though the commit had failed"
    worker.relay.refuse_commits_with = None
    line.ended(run, "succeeded")


def test_the_runs_of_a_commit_that_fails_for_good_are_dropped_in_silence(line: PlayedLine) -> None:
    line.commits_may_fail = True
    # The group waits this long for the member whose id the client has given up.
    worker = line.start(session_ms=6000)
    line.joined(worker)
    worker.relay.refuse_commits_with = frames.UNKNOWN_MEMBER_ID
    run = line.send("echo")
    line.claimed(run)
    claimed_in = min(item["report"] for name in ("queued", "started") for item in line.history.items(name, run))
    line.heartbeat(worker, "without the run", lambda beat: beat["report"] > claimed_in and not beat["runs"])
    assert not line.history.noted(run), "the handler started though the commit had failed"
    assert not line.history.items("finished", run), "a dropped run must get no finished"
    worker.relay.refuse_commits_with = None
    line.ended(line.send("echo", key=run.key, delivery=2, routing_key="k"), "succeeded")


def test_a_second_copy_of_a_delivery_is_passed_over(line: PlayedLine) -> None:
    worker, gate = line.start(), line.gate()
    # It fails, so that no store of successes can hide a second run.
    event = line.event("act", [gate.wait, do("fail", error="once")])
    run, _ = line.offer(event, event)
    line.running(run)
    line.offer(event)
    line.ended(line.send("echo"), "succeeded")
    gate.open()
    line.ended(run, "failed")
    line.offer(event)
    line.place(worker, event)
    line.ended(line.send("echo"), "succeeded")
    line.heard(worker)
    line.catch_up()
    counts = [len(line.history.items(name, run)) for name in ("started", "finished")]
    assert (counts, line.history.noted(run)) == ([1, 1], ["start"]), "a copy of a delivery was not passed over"


def test_heartbeats_stay_exact_while_many_runs_come_and_go(line: PlayedLine) -> None:
    worker, gate = line.start(concurrency=8), line.gate()
    long = line.act(gate.wait)
    line.running(long)
    runs: list[Delivery] = []

    def has_beaten_enough() -> bool:
        if not runs or line.history.items("finished", runs[-30]):
            runs.extend(line.offer(*(line.event("echo", routing_key=str(index % 10)) for index in range(30))))
        return len(line.history.heartbeats(worker.id)) >= wanted

    wanted = len(line.history.heartbeats(worker.id)) + 8
    line.until("eight heartbeats among the runs", has_beaten_enough)
    for run in runs:
        line.ended(run, "succeeded")


def test_no_run_is_repeated_or_lost_while_workers_join_and_leave(line: PlayedLine) -> None:
    line.create(partitions=4)
    first, gate, history = line.start(), line.gate(), line.history
    long = [line.offer(line.event("act", [gate.wait]), partition=index)[0] for index in range(4)]
    for run in long:
        line.running(run)
    runs: list[Delivery] = []

    def is_answered(run: Delivery) -> bool:
        return any(history.items(name, run) for name in ("queued", "started", "finished"))

    def feed() -> list[str]:
        """Keeps claims under way. Gives the workers of the latest runs."""
        if sum(not is_answered(run) for run in runs[-40:]) < 20:
            for index in range(4):
                runs.extend(line.offer(line.event("echo", routing_key=str(len(runs))), partition=index))
        return [item["worker"] for run in runs[-40:] for item in history.items("started", run)]

    second = line.start()
    line.until("both workers to take runs", lambda: {*feed()} == {first.id, second.id})
    first.terminate()
    line.until("the second worker to take all runs", lambda: {*feed()} == {second.id} and len(runs) > 40)
    line.until("an answer to every run", lambda: all(map(is_answered, runs)))
    gate.open()
    for run in long:
        assert line.ended(run, "succeeded")["worker"] == first.id
    line.left(first)
    assert all(history.noted(run).count("start") <= 1 for run in long + runs), "a rebalance repeated a run"


def test_results_are_kept_while_kafka_is_away_and_work_goes_on_afterwards(line: PlayedLine) -> None:
    line.commits_may_fail = True
    worker, gate = line.start(), line.gate()
    during = line.act(gate.wait, do("log", text="in the dark", times=1), do("return", value=7))
    line.running(during)
    worker.relay.cut(True)
    gate.open()
    line.noted("end", during)
    waiting, cancelled = line.send("echo"), line.event("echo")
    line.cancel(Delivery.of(cancelled["data"]))
    line.until("the worker to try Kafka again", lambda: worker.relay.turned_away >= 6)
    assert not line.history.noted(waiting)
    worker.relay.cut(False)
    assert line.ended(during, "succeeded")["result"] == 7
    assert line.reported("logs", during)["text"] == "in the dark\n"
    line.heard(worker)
    line.ended(line.offer(cancelled)[0], "cancelled")
    line.ended(line.send("echo"), "succeeded")
    assert line.history.items("queued", waiting) or line.history.items("started", waiting)


def test_a_claim_whose_acknowledgement_is_lost_is_sent_again_and_runs_once(line: PlayedLine) -> None:
    worker = line.start()
    with line.withholding(worker, lambda report: "started" in report.body) as withheld:
        run = line.place(worker, line.event("echo"))
        line.until("the claim", lambda: withheld)
        worker.relay.cut(True)
    line.until("the worker to try Kafka again", lambda: worker.relay.turned_away >= 2)
    assert not line.history.noted(run), "the handler started with no acknowledgement"
    worker.relay.cut(False)
    line.ended(run, "succeeded")
    assert line.history.noted(run) == ["start"]
