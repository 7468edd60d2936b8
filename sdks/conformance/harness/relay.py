"""A relay between one worker process and Kafka.

It notes when acknowledgements and commits pass, so that their order can be judged with no clock. It can also hold
them back, refuse commits, and cut the worker off while Kafka serves everyone else.
"""

import math
import socket
import struct
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from . import frames
from .frames import Commit, Produce, Request

Address = tuple[str, int]
HOST = "127.0.0.1"


@dataclass(frozen=True)
class Moment:
    """Just before an answer went to the worker. Whatever the worker did because of it comes after."""

    time: float
    journal_bytes: int


@dataclass
class Committing:
    commit: Commit
    asked: float
    confirmed: Moment | None = None


class Relay:
    def __init__(self, brokers: list[Address], journal_bytes: Callable[[], int]) -> None:
        self.requests: Counter[int] = Counter()
        self.produced: set[Produce] = set()
        self.first_stored: int | None = None
        """The offset of the worker's first report."""
        self.acknowledged: list[tuple[int, Moment]] = []
        """The offset after each batch of reports, and when the worker was told of it."""
        self.commits: list[Committing] = []
        self.joined: set[tuple[str, bool]] = set()
        """Each group, and whether `cooperative-sticky` was offered."""
        self.would_create: set[str] = set()
        self.turned_away = 0
        self.refuse_commits_with: int | None = None
        self._journal_bytes = journal_bytes
        self._changed = threading.Condition()
        self._acknowledge_below: float = math.inf
        self._holds_commits = False
        self._is_cut = False
        self._sockets: set[socket.socket] = set()
        self._listeners = {broker: socket.create_server((HOST, 0)) for broker in brokers}
        self._addresses: dict[Address, Address] = {old: new.getsockname() for old, new in self._listeners.items()}
        for broker, listener in self._listeners.items():
            threading.Thread(target=self._accept, args=(listener, broker), daemon=True).start()

    @property
    def brokers(self) -> str:
        return ",".join(f"{host}:{port}" for host, port in self._addresses.values())

    def acknowledge_below(self, offset: float) -> None:
        """Kafka still stores later reports, but the worker does not hear of that."""
        with self._changed:
            self._acknowledge_below = offset
            self._changed.notify_all()

    def hold_commits(self, hold: bool) -> None:
        """Kafka still takes commits, but the worker does not hear of that."""
        with self._changed:
            self._holds_commits = hold
            self._changed.notify_all()

    def cut(self, is_cut: bool) -> None:
        """Ends every connection and each new one, and loses the answers that are held."""
        with self._changed:
            self._is_cut = is_cut
            if is_cut:
                _shut(*self._sockets)

    def forget_offsets(self) -> None:
        self.first_stored, self.acknowledged, self.commits = None, [], []

    def close(self) -> None:
        self.cut(True)
        self.hold_commits(False)
        self.acknowledge_below(math.inf)
        _shut(*self._listeners.values())

    def _accept(self, listener: socket.socket, broker: Address) -> None:
        with listener, suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(listener.accept()[0], broker), daemon=True).start()

    def _serve(self, client: socket.socket, broker: Address) -> None:
        with client, socket.create_connection(broker) as server:
            with self._changed:
                if self._is_cut:
                    self.turned_away += 1
                    return
                self._sockets |= {client, server}
            awaited: dict[int, Callable[[bytes], bytes]] = {}

            def ask(frame: bytes) -> bytes:
                request = Request.of(frame)
                frame, awaited[request.number] = self._look_at(request)
                return frame

            def answer(frame: bytes) -> bytes:
                return awaited.pop(struct.unpack_from(">i", frame)[0])(frame)

            back = threading.Thread(target=_pump, args=(server, client, answer), daemon=True)
            back.start()
            _pump(client, server, ask)
            back.join()
            with self._changed:
                self._sockets -= {client, server}

    def _look_at(self, request: Request) -> tuple[bytes, Callable[[bytes], bytes]]:
        """What to send on, and what to do with its answer."""
        self.requests[request.api] += 1
        if request.api == frames.PRODUCE:
            produce = Produce.of(request)
            self.produced.add(produce)
            return request.frame, lambda frame: self._readdress_hint(self._acknowledge(request, produce, frame))
        if request.api == frames.FETCH:
            return request.frame, self._readdress_hint
        if request.api == frames.OFFSET_COMMIT:
            return self._commit(request)
        if request.api == frames.JOIN_GROUP:
            self.joined.add((request.body().text(), b"cooperative-sticky" in request.frame))
        if request.api == frames.METADATA:
            self.would_create |= frames.topics_to_create(request)
        if request.api in (frames.METADATA, frames.FIND_COORDINATOR, frames.DESCRIBE_CLUSTER):
            return request.frame, self._readdress
        return request.frame, bytes

    def _readdress(self, frame: bytes) -> bytes:
        for old, new in self._addresses.items():
            frame = frames.readdress(frame, old, new)
        return frame

    def _readdress_hint(self, frame: bytes) -> bytes:
        """A broker that is not the leader names the one that is, and the client would go there past the relay.

        The name is inside a field that states its size. So with a host of another length the answer is lost instead,
        and the client asks for metadata.
        """
        changed = self._readdress(frame)
        if len(changed) != len(frame):
            raise ConnectionAbortedError
        return changed

    def _acknowledge(self, request: Request, produce: Produce, frame: bytes) -> bytes:
        first = frames.stored_at(request.answer(frame))
        if first is not None:
            with self._changed:
                self.first_stored = first if self.first_stored is None else self.first_stored
                self._changed.wait_for(lambda: first + produce.records <= self._acknowledge_below)
                self.acknowledged.append((first + produce.records, self._now()))
        return frame

    def _commit(self, request: Request) -> tuple[bytes, Callable[[bytes], bytes]]:
        committing, refusal = Committing(Commit.of(request), time.monotonic()), self.refuse_commits_with
        self.commits.append(committing)

        def confirm(frame: bytes) -> bytes:
            errors = frames.commit_errors(request.answer(frame))
            if refusal is not None:
                refused = bytearray(frame)
                for place in errors:
                    struct.pack_into(">h", refused, place, refusal)
                return bytes(refused)
            with self._changed:
                self._changed.wait_for(lambda: not self._holds_commits)
                committing.confirmed = None if any(errors.values()) else self._now()
            return frame

        if refusal is None:
            return request.frame, confirm
        # Under a member's id that the group lacks, Kafka really does not take the commit.
        end = committing.commit.member_end
        return request.frame[: end - 1] + b"?" + request.frame[end:], confirm

    def _now(self) -> Moment:
        return Moment(time.monotonic(), self._journal_bytes())


def _pump(source: socket.socket, sink: socket.socket, change: Callable[[bytes], bytes]) -> None:
    try:
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for frame in map(change, _frames(source)):
                sink.sendall(struct.pack(">i", len(frame)) + frame)
    finally:
        _shut(source, sink)


def _frames(source: socket.socket) -> Iterator[bytes]:
    with source.makefile("rb") as stream:
        while len(head := stream.read(4)) == 4 and len(frame := stream.read(size := int.from_bytes(head))) == size:
            yield frame


def _shut(*sockets: socket.socket) -> None:
    for one in sockets:
        with suppress(OSError):
            one.shutdown(socket.SHUT_RDWR)
