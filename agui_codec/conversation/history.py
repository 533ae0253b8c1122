"""The messages of a conversation, in order, with every lookup and insertion in constant time."""

from collections import deque
from collections.abc import Iterable, Iterator

from agui_codec._base.objects import JsonObject


class _Link:
    def __init__(self, message: JsonObject) -> None:
        self.message = message
        self.next: _Link | None = None
        # Where the search for the place of its next tool result resumes.
        self.last_result = self


class History:
    def __init__(self, messages: Iterable[JsonObject] = ()) -> None:
        self._head = self._tail = _Link({})
        # Of several with one id, the first counts.
        self._by_id: dict[str, _Link] = {}
        self._calls: dict[str, JsonObject] = {}
        self._results: dict[tuple[str, str], JsonObject] = {}
        # By a call's id: the newest message that holds it, and those that await its result.
        self._holders: dict[str, _Link] = {}
        self._unanswered: dict[str, list[_Link]] = {}
        for message in messages:
            self.append(message)

    def __iter__(self) -> Iterator[JsonObject]:
        link = self._head.next
        while link is not None:
            yield link.message
            link = link.next

    def message(self, message_id: str) -> JsonObject | None:
        link = self._by_id.get(message_id)
        return link.message if link else None

    def call(self, call_id: str) -> JsonObject | None:
        return self._calls.get(call_id)

    def result(self, message_id: str, call_id: str) -> JsonObject | None:
        return self._results.get((message_id, call_id))

    def awaits_result(self, call_id: str) -> bool:
        return bool(self._unanswered.get(call_id))

    def append(self, message: JsonObject) -> None:
        self._insert_after(self._tail, message)

    def add_call(self, message_id: str, call: JsonObject) -> None:
        link = self._by_id[message_id]
        link.message.setdefault("toolCalls", []).append(call)
        self._index_call(link, call)

    def add_result(self, message: JsonObject) -> None:
        """Models want a result right behind its call, however late it came."""
        waiting = self._unanswered.get(message["toolCallId"])
        holder = waiting[-1] if waiting else self._holders.get(message["toolCallId"])
        if holder is None:
            self.append(message)
            return
        place = holder.last_result
        while place.next and place.next.message["role"] in ("tool", "activity"):
            place = place.next
        holder.last_result = self._insert_after(place, message)

    def reconciled(self, snapshot: list[JsonObject]) -> "History":
        """Known ids keep their places, new ones follow, and the rest are dropped."""
        # A producer that sends no message of these roles does not keep track of them.
        untracked = {"activity", "reasoning"} - {message["role"] for message in snapshot}
        unplaced: dict[str, deque[JsonObject]] = {}
        for message in snapshot:
            unplaced.setdefault(message["id"], deque()).append(message)
        kept = []
        for message in self:
            if unplaced.get(message["id"]):
                kept.append(unplaced[message["id"]].popleft())
            elif message["role"] in untracked and message["id"] not in unplaced:
                kept.append(message)
        placed = set(map(id, kept))
        return History([*kept, *(message for message in snapshot if id(message) not in placed)])

    def forget_calls_of(self, message: JsonObject) -> None:
        """Before the message is overwritten in place."""
        for call in message.get("toolCalls", ()):
            for index in (self._calls, self._holders, self._unanswered):
                index.pop(call["id"], None)
        self._results.pop((message["id"], message.get("toolCallId", "")), None)

    def _insert_after(self, place: _Link, message: JsonObject) -> _Link:
        link = _Link(message)
        link.next, place.next = place.next, link
        if place is self._tail:
            self._tail = link
        self._by_id.setdefault(message["id"], link)
        for call in message.get("toolCalls") or ():
            self._index_call(link, call)
        if message["role"] == "tool":
            self._results.setdefault((message["id"], message["toolCallId"]), message)
            if self.awaits_result(message["toolCallId"]):
                self._unanswered[message["toolCallId"]].pop()
        return link

    def _index_call(self, holder: _Link, call: JsonObject) -> None:
        self._calls.setdefault(call["id"], call)
        self._holders[call["id"]] = holder
        self._unanswered.setdefault(call["id"], []).append(holder)
