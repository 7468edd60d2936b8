"""The suite can fail: copies of the Python SDK that each break one rule are caught by the test for that rule."""

import shutil
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pytest

from harness.installation import Installation
from harness.played import PlayedLine
from tests import test_capacity as capacity
from tests import test_claims as claims
from tests import test_clocks as clocks
from tests import test_control as control
from tests import test_leaving as leaving
from tests import test_outcomes as outcomes
from tests import test_output as output
from tests import test_runs as runs

SDK = Path(__file__).parents[2] / "python"
Test = Callable[[PlayedLine], None]


class Breaker(NamedTuple):
    file: str
    old: str
    new: str
    test: Test
    complaint: str


def a_clock_that_is_ahead(line: PlayedLine) -> None:
    clocks.test_a_wrong_clock_is_corrected_everywhere_but_in_the_heartbeat(line, -clocks.DAY)


def a_sigterm(line: PlayedLine) -> None:
    leaving.test_a_leaving_worker_gives_up_its_group_and_its_queue_and_finishes_what_runs(line, "sigterm")


BREAKERS = {
    "starts_before_the_acknowledgement": Breaker(
        "_protocol/runs.py",
        " and held.claim.acknowledged",
        "",
        claims.test_a_queued_run_and_a_placed_one_wait_for_the_acknowledgement_of_their_start,
        "started before the acknowledgement",
    ),
    "commits_before_the_acknowledgement": Breaker(
        "_protocol/engine.py",
        "self.outbox.open.waiters.append(lambda: offer.reply(True))",
        "offer.reply(True)",
        claims.test_nothing_is_committed_started_or_sent_until_the_claim_is_acknowledged,
        "committed before the acknowledgement",
    ),
    "starts_before_the_commit": Breaker(
        "_protocol/runs.py",
        "held.committed and held.claim",
        "held.claim",
        claims.test_a_handler_waits_for_the_answer_to_the_commit,
        "started before the commit was answered",
    ),
    "runs_a_copy_again": Breaker(
        "_protocol/runs.py",
        " or identity in self._spent",
        "",
        claims.test_a_second_copy_of_a_delivery_is_passed_over,
        "copy of a delivery was not passed over",
    ),
    "leaves_a_run_out_of_heartbeats": Breaker(
        "_protocol/engine.py",
        "self.runs.listed()",
        "self.runs.listed()[1:]",
        claims.test_heartbeats_stay_exact_while_many_runs_come_and_go,
        "the heartbeat leaves out",
    ),
    "produces_without_idempotence": Breaker(
        "_kafka/reporter.py",
        '"enable.idempotence": True',
        '"enable.idempotence": False',
        outcomes.test_each_way_to_end_has_its_outcome,
        "without idempotence",
    ),
    "sends_records_that_are_too_large": Breaker(
        "_protocol/outbox.py",
        "RECORD_BYTES = 768",
        "RECORD_BYTES = 950",
        outcomes.test_much_news_at_once_is_spread_over_records,
        "over 768 KiB",
    ),
    "does_not_cut_results": Breaker(
        "_json.py",
        "if len(text) > RESULT_BYTES:",
        "if False:",
        outcomes.test_long_results_and_errors_are_cut_and_marked,
        "was not cut",
    ),
    "rounds_large_integers": Breaker(
        "_json.py",
        "return _encoder.encode(value)",
        "return _encoder.encode(int(float(value)) if type(value) is int else value)",
        runs.test_any_json_reaches_the_handler_and_comes_back_with_exact_integers,
        "an integer was changed|the payload was changed",
    ),
    "hides_undecodable_records": Breaker(
        "_protocol/engine.py",
        'self.outbox.add("undecodable", item)',
        "pass",
        runs.test_a_record_that_is_no_run_is_reported_and_holds_nothing_up,
        "must be reported as undecodable",
    ),
    "runs_the_handler_of_a_script": Breaker(
        "_protocol/engine.py",
        "if run.script is not None:",
        "if False:",
        runs.test_what_the_worker_cannot_run_is_answered_and_not_started,
        "should end as no_handler",
    ),
    "ignores_routing_keys": Breaker(
        "_protocol/slots.py",
        "if run.routing_key is not None:",
        "if False:",
        runs.test_runs_of_one_routing_key_start_one_after_another_in_order_and_hold_up_no_other,
        "beside another of its routing key",
    ),
    "ignores_priorities": Breaker(
        "_protocol/slots.py",
        "-run.priority",
        "0",
        capacity.test_the_best_run_starts_first_by_priority_then_the_control_topic_then_age,
        "wrong order",
    ),
    "hands_back_what_is_not_movable": Breaker(
        "_protocol/runs.py",
        "held.arrival.record.movable and held.blocked_for",
        "held.blocked_for",
        capacity.test_a_movable_run_that_gets_no_slot_is_handed_back_and_others_wait,
        "should end as succeeded.*busy",
    ),
    "forgets_a_cancel_that_comes_first": Breaker(
        "_protocol/engine.py",
        "if run.delivery <= self._cancels[run.key]:",
        "if False:",
        control.test_a_cancel_that_overtakes_its_run_covers_earlier_deliveries_and_no_later_one,
        "should end as cancelled",
    ),
    "obeys_messages_for_others": Breaker(
        "_protocol/engine.py",
        "if message.worker not in (None, self._profile.id):",
        "if False:",
        control.test_a_message_for_another_worker_is_ignored,
        "another worker's run",
    ),
    "forgets_the_gap_in_a_log": Breaker(
        "_output.py",
        "sent + at + self._gap",
        "sent + at",
        output.test_of_a_flood_both_ends_are_sent_and_a_line_may_keep_more,
        "other text at the offset|start or end is missing",
    ),
    "judges_start_by_on_its_own_clock": Breaker(
        "_protocol/clock.py",
        "self.wall - self._correction > run",
        "self.wall > run",
        a_clock_that_is_ahead,
        "should end as succeeded.*expired",
    ),
    "does_not_wait_for_its_handlers": Breaker(
        "_protocol/engine.py",
        "now + self._profile.drain_timeout",
        "now",
        a_sigterm,
        "did not wait for its handler",
    ),
}


def check(installation: Installation, python: list[str], folder: Path, breaker: Breaker, *, broken: bool) -> None:
    shutil.copytree(SDK / "src", folder / "sdk", ignore=shutil.ignore_patterns("__pycache__"))
    script = shutil.copy(SDK / "conformance_worker.py", folder / "sdk")
    # The SDK asks for its own version, which only an installed package has.
    (folder / "sdk/tickline-0.dist-info").mkdir()
    (folder / "sdk/tickline-0.dist-info/METADATA").write_text("Name: tickline\nVersion: 0\n")
    path = folder / "sdk/tickline" / breaker.file
    if path.read_text().count(breaker.old) != 1:
        raise LookupError(
            f"the SDK's {breaker.file} has changed, and no longer has `{breaker.old}` once; mend this list"
        )
    if broken:
        path.write_text(path.read_text().replace(breaker.old, breaker.new))
    with closing(PlayedLine(installation, [*python, str(script)], folder)) as line:
        try:
            breaker.test(line)
            line.conclude()
        finally:
            print(line.describe())


@pytest.mark.parametrize("name", BREAKERS)
def test_a_worker_that_breaks_one_rule_is_caught_and_passes_without_that_change(
    installation: Installation, program: list[str], tmp_path_factory: pytest.TempPathFactory, name: str
) -> None:
    breaker = BREAKERS[name]
    check(installation, program, tmp_path_factory.mktemp("whole"), breaker, broken=False)
    with pytest.raises(AssertionError, match=breaker.complaint):
        check(installation, program, tmp_path_factory.mktemp("broken"), breaker, broken=True)
