"""What a handler has logged and emitted, until it is reported."""

from collections.abc import Iterator
from threading import RLock

from msgspec import Raw, Struct

from ._json import ABSENT, KIB
from ._protocol.runs import News

MOST_SUBTASKS = 1_000_000
_LOG_BYTES = 64 * KIB
_MOST_LOG_BYTES = 4096 * KIB
_PIECE_BYTES = 64 * KIB
"""Even with every byte escaped, this much of a log fits a record."""
_CHUNK_BYTES = 192 * KIB
"""With one more payload of the largest size, a chunk still fits a record."""
_LAST_OFFSET = 2**32 - 1


class RunLog:
    """An attempt's log. Of a flood it holds, and so sends, only the start and the end that its line would keep."""

    def __init__(self, line_keeps: int | None) -> None:
        self._limit = min(max(line_keeps or 0, _LOG_BYTES), _MOST_LOG_BYTES)
        self._lock = RLock()  # A finalizer may log while this thread is in `write`.
        self._unsent = bytearray()
        self._sent = 0
        self._gap_at = self._gap = 0
        """Where in `_unsent` bytes were dropped, and how many."""
        self._put_off = 0

    def write(self, text: str) -> None:
        with self._lock:
            self._unsent += text.encode(errors="replace")
            if len(self._unsent) > 2 * self._limit:  # Not for each line, because it moves the end.
                self._drop_middle()

    def take(self, *, final: bool) -> list[News]:
        with self._lock:
            # Tickline writes a log's whole row for each piece, so a long log that grows slowly is sent less often.
            is_slow = self._sent > _LOG_BYTES and len(self._unsent) < min(self._sent, self._limit) // 16
            self._put_off += 1
            if not self._unsent or (is_slow and not final and self._put_off < 5):
                return []
            if self._gap or len(self._unsent) > self._limit:
                self._drop_middle()
            data, at, sent = self._unsent, self._gap_at, self._sent
            news = [*_pieces(sent, data[:at]), *_pieces(sent + at + self._gap, data[at:])]
            self._sent += len(data) + self._gap
            self._unsent, self._gap_at, self._gap, self._put_off = bytearray(), 0, 0, 0
            return news

    def _drop_middle(self) -> None:
        data = self._unsent
        if not self._gap:
            self._gap_at = _character_start(data, max(self._limit // 2 - self._sent, 0))
        head = min(self._sent + self._gap_at, self._limit // 2)
        end = max(_character_start(data, max(len(data) - (self._limit - head), 0)), self._gap_at)
        del data[self._gap_at : end]
        self._gap += end - self._gap_at


def _character_start(data: bytearray, index: int) -> int:
    """The first index from this one on at which a character of UTF-8 starts."""
    while index < len(data) and data[index] & 0xC0 == 0x80:
        index += 1
    return index


def _pieces(offset: int, data: bytearray) -> Iterator[News]:
    start = 0
    while start < len(data):
        end = _character_start(data, start + _PIECE_BYTES)
        piece = {"offset": min(offset + start, _LAST_OFFSET), "text": data[start:end].decode()}
        if offset + start > _LAST_OFFSET:
            piece["offset_excess"] = offset + start - _LAST_OFFSET
        yield "logs", piece
        start = end


class Subtask(Struct, frozen=True):
    handler: str
    payload: Raw


class Completion(Struct, frozen=True, omit_defaults=True):
    """All that answers the duplicate of a success. As JSON, it is what every SDK keeps in `tickline_idempotency`."""

    result: Raw = ABSENT
    subtasks: list[Subtask] = []
    reduce: str | None = None


class Emitted:
    """A map step's subtasks: the chunk that is filling, and a copy of all while they fit `keep_bytes`."""

    def __init__(self, keep_bytes: float) -> None:
        self.count = 0
        self.reduce: str | None = None
        self.keep_bytes = keep_bytes
        self.kept: list[Subtask] | None = []
        self._chunk: list[Subtask] = []
        self._chunk_bytes = 0

    def add(self, subtask: Subtask) -> News | None:
        """Returns the chunk, if this has filled it."""
        size = len(subtask.payload) + 6 * len(subtask.handler) + 32
        self.keep_bytes -= size
        if self.kept is not None and self.keep_bytes >= 0:
            self.kept.append(subtask)
        else:
            self.kept = None
        self.count += 1
        self._chunk.append(subtask)
        self._chunk_bytes += size
        return self.take_chunk() if self._chunk_bytes >= _CHUNK_BYTES else None

    def take_chunk(self) -> News | None:
        items, self._chunk, self._chunk_bytes = self._chunk, [], 0
        return ("subtasks", {"first": self.count - len(items), "items": items}) if items else None
