"""The messages of a conversation, in order. Each change takes constant time."""

from typing import Any

from agui_codec._base.objects import JsonObject


class Entry:
    message: JsonObject
    previous: Any
    next: Any
    # With `serial`, sorts entries into their order without a walk over those between.
    turn: int
    serial: int
    # Where the search for the place of its next tool result resumes.
    last_result: Any


class Entries:
    """A ring of entries, by id and by how a snapshot treats them."""

    def __init__(self) -> None:
        self._head = Entry()
        self._head.previous = self._head.next = self._head
        self._head.turn = self._count = 0
        self._by_id: dict[str, list[Entry]] = {}
        # A producer that sends no activity or no reasoning in a snapshot does not track them.
        self.tracked: dict[Entry, None] = {}
        self.activities: dict[Entry, None] = {}
        self.reasoning: dict[Entry, None] = {}

    def messages(self) -> list[JsonObject]:
        messages = []
        entry = self._head.next
        while entry is not self._head:
            messages.append(entry.message)
            entry = entry.next
        return messages

    def find(self, message_id: str) -> Entry | None:
        """Of several with one id, the first."""
        entries = self._by_id.get(message_id)
        return entries[0] if entries else None

    def with_id(self, message_id: str) -> list[Entry]:
        return self._by_id.get(message_id, [])

    def unused_id(self, taken_id: str) -> str:
        unused = taken_id
        while unused in self._by_id:
            self._count += 1
            unused = f"{taken_id}-{self._count}"
        return unused

    def append(self, message: JsonObject) -> Entry:
        entry = self._new_entry(message)
        self._link(entry, self._head.previous)
        entry.turn = entry.serial
        return entry

    def insert_behind(self, holder: Entry, result: JsonObject) -> Entry:
        entry = self._new_entry(result)
        self.link_behind(holder, entry)
        return entry

    def link_behind(self, holder: Entry, result: Entry) -> None:
        """Past the tool and activity messages that already follow the holder."""
        place = holder if holder.last_result is None else holder.last_result
        following = place.next
        while following is not self._head and following.message["role"] in ("tool", "activity"):
            place, following = following, following.next
        self._link(result, place)
        holder.last_result = result

    def unlink(self, entry: Entry) -> None:
        previous, following = entry.previous, entry.next
        previous.next, following.previous = following, previous
        entry.previous = entry.next = entry.last_result = None

    def remove(self, entries: list[Entry]) -> None:
        ids = set()
        for entry in entries:
            self.unlink(entry)
            self._leave_group(entry)
            ids.add(entry.message["id"])
        for message_id in ids:
            self._forget_unlinked(message_id)

    def replace(self, entry: Entry, message: JsonObject) -> None:
        """With a message of the same id."""
        self._leave_group(entry)
        entry.message, entry.last_result = message, None
        self._group_of(message)[entry] = None

    def rename(self, entry: Entry, message_id: str) -> None:
        """`entry` is the first with its id."""
        others = self._by_id.pop(entry.message["id"])[1:]
        if others:
            self._by_id[entry.message["id"]] = others
        entry.message["id"] = message_id
        self._by_id[message_id] = [entry]

    def _forget_unlinked(self, message_id: str) -> None:
        for entry in self._by_id.pop(message_id, ()):
            if entry.next is not None:
                self._by_id.setdefault(message_id, []).append(entry)

    def _new_entry(self, message: JsonObject) -> Entry:
        entry = Entry()
        entry.message, entry.last_result = message, None
        self._by_id.setdefault(message["id"], []).append(entry)
        self._group_of(message)[entry] = None
        return entry

    def _link(self, entry: Entry, previous: Entry) -> None:
        following = previous.next
        entry.previous, entry.next = previous, following
        previous.next = following.previous = entry
        self._count += 1
        entry.turn, entry.serial = previous.turn, self._count

    def _group_of(self, message: JsonObject) -> dict[Entry, None]:
        role = message["role"]
        if role == "activity":
            return self.activities
        return self.reasoning if role == "reasoning" else self.tracked

    def _leave_group(self, entry: Entry) -> None:
        # By its place rather than its role, which the application may have changed.
        for group in (self.tracked, self.activities, self.reasoning):
            group.pop(entry, None)


def in_order(entries: Any) -> list[Entry]:
    return sorted(entries, key=_position_of)


def precedes(first: Entry, second: Entry) -> bool:
    return _position_of(first) < _position_of(second)


def _position_of(entry: Entry) -> tuple[int, int]:
    return entry.turn, entry.serial
