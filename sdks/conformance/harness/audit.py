"""The rules that hold in every test. They are checked on the line's whole history, once its workers have gone."""

import json
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from . import frames
from .history import LISTS, Delivery, History, Json, Report, seconds, size
from .relay import Moment
from .worker import Worker

KIB = 1024
STATES = ["online", "draining", "offline"]
NEED_AN_ERROR = {"failed", "panicked", "timed_out", "failed_permanently", "bad_payload", "no_handler"}
NEVER_STARTED = {"busy", "expired", "no_handler"}


def audit(history: History, workers: list[Worker], group: str, runs_topic: str, *, may_drop: bool) -> list[str]:
    """Each broken rule, as a sentence. With `may_drop`, a commit may have failed for good."""
    if malformed := [problem for report in history.reports for problem in _form(report)]:
        return malformed
    ids = [worker.id for worker in workers if worker.id]
    broken = [f"two processes have the id {name}" for name, count in Counter(ids).items() if count > 1]
    broken += [f"a process has changed its id to {name}" for name in {one.worker for one in history.reports} - {*ids}]
    answers: Counter[Delivery] = Counter()
    for worker in workers:
        stream = _Stream(history, may_drop)
        for report in _distinct([report for report in history.reports if report.worker == worker.id]):
            broken += [f"report {report.offset}: {problem}" for problem in stream.apply(report)]
        if worker.id and not worker.was_killed:
            broken += stream.close()
        answers += stream.answers
        broken += _client(worker, group, runs_topic)
    if not may_drop:
        broken += [f"{run} was answered {n} times" for run, n in answers.items() if n > len(history.offers[run])]
    return [*broken, *_commits(history, workers), *_starts(history, workers)]


@cache
def _validator() -> Draft202012Validator:
    return Draft202012Validator(json.loads((Path(__file__).parents[3] / "schemas/json/report.schema.json").read_text()))


def _form(report: Report) -> Iterator[str]:
    where = f"report {report.offset}"
    if not report.body:
        yield f"{where} is no JSON object in UTF-8: {report.raw[:200]!r}"
    elif error := best_match(_validator().iter_errors(report.body)):
        yield f"{where} does not fit the schema at {error.json_path}: {error.message[:300]}"
    if not 1 <= len(report.body.get("worker") or "") <= 191 or report.record_key != report.worker.encode():
        yield f"{where} must name its worker in 1 to 191 characters, and have that as its record's key"
    if len(report.raw) > 768 * KIB:
        yield f"{where} has {len(report.raw)} bytes, which is over 768 KiB"
    if empty := [name for name, value in report.body.items() if value in (None, [])]:
        yield f"{where} should leave out its empty fields: {empty}"


def _distinct(reports: list[Report]) -> list[Report]:
    """A report may be stored again, if its acknowledgement was lost."""
    first: dict[bytes, Report] = {}
    return [report for report in reports if first.setdefault(report.raw, report) is report]


class _Stream:
    """One worker's reports, read as Tickline reads them."""

    def __init__(self, history: History, may_drop: bool) -> None:
        self.history, self.may_drop = history, may_drop
        self.answers: Counter[Delivery] = Counter()
        self.held: dict[Delivery, str] = {}
        """`queued` or `started`, for each delivery that is claimed and not finished."""
        self.state: str | None = None
        self.logged: Counter[Delivery] = Counter()
        self.emitted: Counter[Delivery] = Counter()

    def apply(self, report: Report) -> Iterator[str]:
        if self.state is None and "heartbeat" not in report.body:
            yield "the first report has no heartbeat"
        if self.state == "offline" and any(name in report.body for name in ("queued", "started")):
            yield "a run is claimed after the heartbeat that said offline"
        for name in LISTS:
            for item in report.body.get(name, ()):
                run = Delivery.of(item)
                if not self.history.offers[run]:
                    yield f"{name} names {run}, which was never sent"
                elif name in ("queued", "started"):
                    yield from self._claim(name, run, item)
                elif name == "finished":
                    yield from self._finish(run, item)
                else:
                    yield from self._news(name, run, item)
        for record in report.body.get("undecodable", ()):
            if self.history.records.get((record["partition"], record["offset"]), "missing") is not None:
                yield f"offset {record['offset']} of partition {record['partition']} is wrongly called undecodable"
        if "heartbeat" in report.body:
            yield from self._heartbeat(report)
        self.state = self.state or "online"

    def close(self) -> Iterator[str]:
        if self.state != "offline":
            yield "the worker left with no heartbeat that said offline"
        yield from (f"the worker left without finishing {run}" for run in self.held)

    def _claim(self, name: str, run: Delivery, item: Json) -> Iterator[str]:
        seconds(item["at"])
        if (self.held.get(run), name) != ("queued", "started"):
            self.answers[run] += 1
            if run in self.held and not self.may_drop:
                yield f"{run} is {name} though it is {self.held[run]} already"
        self.held[run] = name

    def _news(self, name: str, run: Delivery, item: Json) -> Iterator[str]:
        if self.held.get(run) != "started":
            yield f"{name} of {run} comes before its started or after its finished"
        if name == "logs":
            if item["offset"] < self.logged[run]:
                yield f"a piece of the log of {run} has the offset {item['offset']}, before the last one's end"
            self.logged[run] = item["offset"] + len(item["text"].encode())
        if name == "subtasks":
            if item["first"] != self.emitted[run]:
                yield f"a chunk of {run} has first {item['first']} after {self.emitted[run]} subtasks"
            self.emitted[run] += len(item["items"])

    def _finish(self, run: Delivery, end: Json) -> Iterator[str]:
        claim, outcome, has_run = self.held.pop(run, None), end["outcome"], "start" in self.history.noted(run)
        if claim is None:
            self.answers[run] += 1
        what = f"{run} ends as {outcome}"
        if outcome in NEED_AN_ERROR and not end.get("error"):
            yield f"{what} with no error"
        if len((end.get("error") or "").encode()) > 4 * KIB:
            yield f"{what} with an error of over 4 KiB"
        if size(end.get("result")) > 64 * KIB:
            yield f"{what} with a result of over 64 KiB"
        if end.get("started_at") and seconds(end["started_at"]) > seconds(end["at"]):
            yield f"{what} before its started_at"
        if end.get("started_at") and claim != "started":
            yield f"{what} with a started_at, but was not reported as started"
        if has_run and len(self.history.items("finished", run)) == 1:
            if not end.get("started_at"):
                yield f"{what} with no started_at, though its handler started"
            if outcome in NEVER_STARTED:
                yield f"{what}, though its handler started"
        if outcome == "succeeded" and not end.get("nothing_to_do") and (end.get("subtasks") or 0) != self.emitted[run]:
            yield f"{what} with {end.get('subtasks')} subtasks, but its chunks had {self.emitted[run]}"
        offers = self.history.offers[run]
        if outcome == "busy" and all(not o.is_movable and (o.run.get("routing_key") or not o.place) for o in offers):
            yield f"{what}, though it is not movable, and has a routing key or came by the control topic"

    def _heartbeat(self, report: Report) -> Iterator[str]:
        heartbeat = report.body["heartbeat"]
        seconds(heartbeat["at"])
        if STATES.index(heartbeat["state"]) < STATES.index(self.state or "online"):
            yield f"the state goes back from {self.state} to {heartbeat['state']}"
        self.state = heartbeat["state"]
        listed = {Delivery.of(item) for item in heartbeat["runs"]}
        yield from (f"the heartbeat lists {run}, which is not claimed or is finished" for run in listed - {*self.held})
        for run in {*self.held} - listed:
            del self.held[run]
            # A dropped run may be read again, here or elsewhere, and then it is claimed again.
            claims = self.history.items("started", run)
            is_claimed_again = any(one["report"] > report.offset or one["worker"] != report.worker for one in claims)
            if not self.may_drop or ("start" in self.history.noted(run) and not is_claimed_again):
                yield f"the heartbeat leaves out {run}, which is claimed and not finished"


def _client(worker: Worker, group: str, runs_topic: str) -> Iterator[str]:
    relay = worker.relay
    if any(produce.acks != -1 or not produce.is_idempotent for produce in relay.produced):
        yield "reports are produced without acks=all, or without idempotence"
    if relay.requests[frames.CREATE_TOPICS]:
        yield "the worker tried to create topics"
    if relay.joined - {(group, True)} or (relay.commits and not relay.joined):
        yield f"the worker must join {group} alone, with cooperative-sticky, but it joined {relay.joined}"
    if any(one.commit.group != group or one.commit.topics - {runs_topic} for one in relay.commits):
        yield f"the worker must commit only {runs_topic}, in {group}"


def _acknowledged(workers: list[Worker], name: str, offset: int) -> Moment | None:
    """When a worker first heard that Kafka has its report."""
    own = next((worker.relay.acknowledged for worker in workers if worker.id == name), [])
    return next((moment for end, moment in own if end > offset), None)


def _commits(history: History, workers: list[Worker]) -> Iterator[str]:
    """No offset is committed before Kafka has acknowledged the answer to its record."""
    commits = [one for worker in workers for one in worker.relay.commits]
    set_aside: dict[tuple[int, int], list[tuple[str, int]]] = {}
    for report in history.reports:
        for record in report.body.get("undecodable", ()):
            set_aside.setdefault((record["partition"], record["offset"]), []).append((report.worker, report.offset))
    for (partition, offset), run in history.records.items():
        asked = [one.asked for one in commits if one.commit.offsets.get(partition, 0) > offset]
        if not asked:
            continue
        items = [item for name in ("queued", "started", "finished") for item in history.items(name, run)] if run else []
        answers = [(item["worker"], item["report"]) for item in items] + set_aside.get((partition, offset), [])
        moments = [_acknowledged(workers, *answer) for answer in answers]
        if not any(moment and moment.time <= min(asked) for moment in moments):
            yield f"offset {offset} of partition {partition} was committed before its answer was acknowledged"


def _starts(history: History, workers: list[Worker]) -> Iterator[str]:
    """No handler starts twice, or before its claim is acknowledged and its offset's commit is confirmed."""
    starts = [entry for entry in history.journal if entry.event == "start"]
    for run, count in Counter(entry.delivery for entry in starts).items():
        if count > len(history.offers[run]):
            yield f"the handler of {run} started {count} times"
    commits = [one for worker in workers for one in worker.relay.commits]
    for _, run, position in starts:
        claims = [_acknowledged(workers, item["worker"], item["report"]) for item in history.items("started", run)]
        if not any(moment and moment.journal_bytes <= position for moment in claims):
            yield f"the handler of {run} started before its started was acknowledged"
        earlier = [one.commit.offsets for one in commits if one.confirmed and one.confirmed.journal_bytes <= position]
        places = [offer.place for offer in history.offers[run]]
        if not any(not at or any(offsets.get(at[0], 0) > at[1] for offsets in earlier) for at in places):
            yield f"the handler of {run} started before its offset's commit was confirmed"
