"""Remembering deliveries in bounded space."""

from collections.abc import Hashable


class Latest:
    """The highest number noted for each name: for at least the latest `size` names, and at most twice as many."""

    def __init__(self, size: int = 100_000) -> None:
        self._size = size
        # By 64-bit hash, because a key may have 400 characters.
        self._young: dict[int, int] = {}
        self._old: dict[int, int] = {}

    def note(self, name: Hashable, number: int = 0) -> None:
        number = max(number, self[name])
        if len(self._young) >= self._size:
            self._old, self._young = self._young, {}
        self._young[hash(name)] = number

    def __getitem__(self, name: Hashable) -> int:
        """-1 for a name that is not known."""
        code = hash(name)
        return self._young.get(code, self._old.get(code, -1))

    def __contains__(self, name: Hashable) -> bool:
        return self[name] >= 0
