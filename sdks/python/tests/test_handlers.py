"""What handlers take, return and raise, through the public way to test them."""

from __future__ import annotations

import asyncio
import logging
import sys
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import msgspec
import pydantic
import pytest

from tickline import (
    AsyncContext,
    Context,
    NoHandler,
    NothingToDo,
    PermanentError,
    RetryAfter,
    Snooze,
    Stopped,
    StopReason,
    Worker,
)
from tickline.testing import TestRun

HUGE = 10**400 + 1


@dataclass
class Order:
    id: int
    due: date | None = None


class Invoice(pydantic.BaseModel):
    total: int = pydantic.Field(gt=0, alias="totalCents")


@pydantic.dataclasses.dataclass
class Parcel:
    grams: int = pydantic.Field(gt=0)


def untyped(ctx, payload):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN201
    return payload


def order(ctx: Context, payload: Order) -> Order:
    assert isinstance(payload, Order)
    return payload


async def invoice(ctx: AsyncContext, payload: Invoice) -> Invoice:
    assert isinstance(payload, Invoice)
    return payload


def invoices(ctx: Context, payload: list[Invoice] | None) -> list[int]:
    return [each.total for each in payload or ()]


def parcel(ctx: Context, payload: Parcel) -> Parcel:
    return payload


@pytest.mark.parametrize(
    ("handler", "payload", "result"),
    [
        (untyped, {"n": [HUGE, -HUGE, "订单", None]}, {"n": [HUGE, -HUGE, "订单", None]}),
        (order, {"id": HUGE, "due": "2027-01-31", "more": 1}, {"id": HUGE, "due": "2027-01-31"}),
        (invoice, {"totalCents": HUGE}, {"totalCents": HUGE}),
        (invoices, [{"totalCents": 3}], [3]),
        (invoices, None, []),
        (parcel, Parcel(grams=5), {"grams": 5}),
        (lambda ctx: ctx.raw_payload.decode(), [1], "[1]"),
    ],
)
def test_a_payload_is_decoded_to_its_annotation(handler: Any, payload: object, result: object) -> None:
    ended = TestRun().call(handler, payload)
    assert (ended.outcome, ended.error, ended.result) == ("succeeded", None, result)


@pytest.mark.parametrize(
    ("handler", "payload", "words"),
    [
        (order, {"id": "42"}, "$.id"),
        (order, None, "got `null`"),
        (invoice, {"totalCents": 0}, "greater than 0"),
        (invoices, [{"totalCents": 0}], "greater than 0"),
        (parcel, {"grams": 0}, "greater than 0"),
    ],
)
def test_a_payload_that_does_not_fit_fails_for_good(handler: Any, payload: object, words: str) -> None:
    ended = TestRun().call(handler, payload)
    assert ended.outcome == "bad_payload"
    assert words in str(ended.error)


def test_an_integer_beyond_pythons_own_limit_is_refused_unless_it_is_taken_raw() -> None:
    def length(ctx: Context, payload: msgspec.Raw) -> int:
        return len(payload)

    digits = msgspec.Raw(b"9" * 5000)
    assert (TestRun().call(untyped, digits).outcome, TestRun().call(length, digits).result) == ("bad_payload", 5000)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    ("error", "outcome", "text", "delay"),
    [
        (KeyError("x"), "failed", "KeyError: 'x'", None),
        (RetryAfter(timedelta(minutes=1), "busy: later"), "failed", "busy: later", timedelta(minutes=1)),
        (Snooze(1.5), "snoozed", "snoozed for 1.5 s", timedelta(seconds=1.5)),
        (PermanentError("never"), "failed_permanently", "never", None),
        (NoHandler("not mine"), "no_handler", "not mine", None),
        (NothingToDo(), "succeeded", None, None),
        (SystemExit(3), "panicked", "SystemExit: 3", None),
    ],
)
def test_an_exception_says_how_the_run_ends(
    error: BaseException, outcome: str, text: str | None, delay: timedelta | None, is_async: bool
) -> None:
    def handler(ctx: Context) -> None:
        ctx.emit("dropped")
        raise error

    async def async_handler(ctx: AsyncContext) -> None:
        await ctx.emit("dropped")
        raise error

    ended = TestRun().call(async_handler if is_async else handler)
    assert (ended.outcome, ended.error, ended.retry_after, ended.subtasks) == (outcome, text, delay, [])
    assert (ended.exception, ended.nothing_to_do) == (error, isinstance(error, NothingToDo))
    assert ("Traceback" in ended.log) == isinstance(error, KeyError | SystemExit)


def test_a_large_result_is_cut_and_one_that_is_not_json_fails_for_good() -> None:
    cut = TestRun().call(lambda _: '"订' * 40_000).result
    assert (cut["cut"], cut["bytes"], len(msgspec.json.encode(cut)) <= 65536) == (True, 200_002, True)
    ended = TestRun().call(lambda _: sys.stdout)
    assert (ended.outcome, "result is not JSON" in str(ended.error)) == ("failed_permanently", True)


def nested(levels: int) -> object:
    return [nested(levels - 1)] if levels > 1 else 0


@pytest.mark.parametrize(
    ("action", "words"),
    [
        (lambda ctx: ctx.save_checkpoint("x" * 65536), "64 KiB"),
        (lambda ctx: ctx.save_checkpoint(nested(65)), "64 levels"),
        (lambda ctx: ctx.emit("h", "x" * 262_144), "256 KiB"),
        (lambda ctx: ctx.emit("h", {"a": nested(64)}), "64 levels"),
        (lambda ctx: ctx.emit("", 1), "1 to 191"),
        (lambda ctx: ctx.reduce_with("x" * 192), "1 to 191"),
        (lambda ctx: list(ctx.results()), "only a reduce step"),
        (lambda ctx: ctx.checkpoint(int), "cannot read the checkpoint"),
    ],
)
def test_what_is_past_a_limit_is_refused_at_once(action: Any, words: str) -> None:
    ended = TestRun(shard=0, shards=1, checkpoint="text").call(action)
    assert (ended.outcome, words in str(ended.error)) == ("failed_permanently", True)


def test_a_map_step_emits_in_order_and_a_reduce_step_reads_every_page() -> None:
    def split(ctx: Context) -> None:
        for page in range(9000):
            ctx.emit("count", page)
        ctx.emit("deep", nested(64))
        ctx.reduce_with("total")

    async def total(ctx: AsyncContext) -> list[int]:
        return [each.id async for each in ctx.results(Order)]

    ended = TestRun().call(split)
    assert (ended.subtasks[:-1], ended.reduce) == ([("count", page) for page in range(9000)], "total")
    assert TestRun(results=[Order(index) for index in range(5)]).call(total).result == [0, 1, 2, 3, 4]


def test_a_handler_reads_its_workflow() -> None:
    def step(ctx: Context) -> object:
        parents = [ctx.parent("load", Order), ctx.parent("other/silent", Order), ctx.parent("none")]
        return [*parents, ctx.parent_states, ctx.workflow_payload(int)]

    run = TestRun(parents={"load": Order(1), "other/silent": None}, parent_states={"load": "failed"})
    run.workflow_payload = HUGE
    assert run.call(step).result == [{"id": 1, "due": None}, None, None, {"test/load": "failed"}, HUGE]


def test_a_stop_reaches_a_def_handler_after_its_checkpoint_and_only_once() -> None:
    run = TestRun(checkpoint=3)

    def export(ctx: Context) -> None:
        try:
            for page in range(ctx.checkpoint(int) or 0, 10):
                ctx.progress(page, 10, "pages")
                if page == 5:
                    run.stop(StopReason.DRAINING)
                ctx.save_checkpoint(page + 1)
        except Stopped:
            ctx.save_checkpoint(ctx.checkpoint() * 10)
            ctx.log("tidied up")

    ended = run.call(export)
    assert (ended.outcome, ended.checkpoint, ended.progress) == ("returned", 60, (5, 10, "pages"))
    assert ended.log == "tidied up\n"


def test_a_handler_that_finished_without_hearing_of_the_stop_has_succeeded() -> None:
    run = TestRun()
    run.stop(StopReason.TIMED_OUT)
    assert run.call(lambda ctx: 7).result == 7
    assert run.call(lambda ctx: ctx.stop_reason and 7).outcome == "timed_out"
    assert run.call(lambda ctx: ctx.sleep(3600)).outcome == "timed_out"


def test_a_stop_cancels_an_async_handler_even_one_that_swallows_it() -> None:
    run = TestRun()

    async def handler(ctx: AsyncContext) -> str:
        run.stop()
        try:
            await asyncio.sleep(3600)
        except asyncio.CancelledError:
            await ctx.save_checkpoint("saved")
        return "done"

    ended = run.call(handler)
    assert (ended.outcome, ended.result, ended.checkpoint) == ("cancelled", None, "saved")


def test_log_records_carry_their_runs_key_and_reach_its_log_alone(caplog: pytest.LogCaptureFixture) -> None:
    Worker("orders", "")
    logger = logging.getLogger("shop")
    caplog.set_level(logging.INFO)

    async def handler(ctx: AsyncContext) -> None:
        logger.info("here is %s \ud800", ctx.key)
        await asyncio.to_thread(logger.warning, "and its thread")

    async def both() -> list[str]:
        return [(await TestRun(key=key).acall(handler)).log for key in "ab"]

    assert asyncio.run(both()) == [f"INFO shop: here is {key} ?\nWARNING shop: and its thread\n" for key in "ab"]
    logger.info("outside")
    assert [vars(record)["tickline_key"] for record in caplog.records] == ["a", "a", "b", "b", ""]
