"""Folds tool calls and their results.

A start event for a known id continues a call that is unfinished. Otherwise it begins a *retelling*:
a call of its own, which is compared with the earlier ones when it ends. If it only repeats one, it
is removed again.

A run that makes a new call under an id has given up the calls that earlier runs left waiting under
it, unless it streams them again. They are *superseded*: no request sends them, and no result is
theirs.
"""

from typing import Any

from agui_codec._base.reporting import quote
from agui_codec.conversation import editing
from agui_codec.conversation.arguments import could_become, is_blank
from agui_codec.conversation.editing import DeltaBuffer, Editor
from agui_codec.conversation.history import (
    CUT_OFF,
    OWN_RESULT_PREFIX,
    SUPERSEDED,
    Call,
    Entry,
    History,
    calls_of,
    detached_call,
    is_own_result,
    set_mark,
)
from agui_codec.events import (
    AssistantMessage,
    Event,
    FunctionCall,
    Message,
    MessagesSnapshotEvent,
    RunFinishedOutcome,
    ToolCall,
    ToolCallArgsEvent,
    ToolCallEndEvent,
    ToolCallResultEvent,
    ToolCallStartEvent,
    ToolMessage,
)
from agui_codec.wire.json_payload import JSON_WHITESPACE

# How far the latest run has got with a call. After a stop, and for a call that only a snapshot
# showed, nothing but the message tells whether the arguments are complete.
_OPEN, _ENDED, _UNSURE = "open", "ended", "unsure"
# The next snapshot may bring back what the last one dropped.
_REMEMBERED_DROPPED_IDS = 256


class _Retelling:
    """A call that is streamed under the id of an earlier one."""

    def __init__(
        self,
        tool_call: ToolCall,
        parent_id: str | None,
        subagent_id: str | None,
        before: str | None,
    ) -> None:
        self.tool_call, self.parent_id, self.subagent_id = tool_call, parent_id, subagent_id
        # How far the run had got with this id before.
        self.before = before
        # Whether the same run streamed the earlier call, which this one therefore cannot correct.
        self.is_rival = before not in (None, _UNSURE)

    def __reduce__(self) -> tuple[object, ...]:
        return _Retelling, (self.tool_call, self.parent_id, self.subagent_id, self.before)


class CallReducer:
    """The part of the reducer that handles tool calls and their results."""

    def __init__(self, history: History, editor: Editor) -> None:
        self._history = history
        self._editor = editor
        # These go by call id, and describe the latest run.
        self.buffers: dict[str, DeltaBuffer] = {}
        self.of_run: dict[str, str] = {}
        self._retellings: dict[str, _Retelling] = {}
        # The retellings that were removed, since they repeated an answered call.
        self._replays: dict[str, _Retelling] = {}
        # The unfinished calls of earlier runs that are open again, and have had no delta yet.
        self._reopened: set[str] = set()
        # Of several unanswered calls, the one that was streamed again, and so gets the next result.
        self._next_answered: dict[str, ToolCall] = {}
        # The signatures of the calls that earlier runs left waiting, and this one has not repeated.
        self._inherited: dict[str, set[tuple[str, str, str]]] = {}
        # The ids among those under which this run has made a new call.
        self._reused: set[str] = set()
        # The ids of the calls of each subagent of the latest run.
        self._by_subagent: dict[str, list[str]] = {}
        # By call id, the calls that snapshots have lately dropped.
        self._dropped: dict[str, list[ToolCall]] = {}
        # The message ids of the results that the application gave under ids of its own.
        self._given: set[str] = set()
        self._is_running = False

    def save_state(self) -> tuple[object, ...]:
        """Returns what the messages do not show, for a copy of the reducer to restore."""
        by_id = self.of_run, self._retellings, self._replays, self._reopened, self._dropped
        waiting = self._next_answered, self._inherited, self._reused
        return by_id, waiting, self._by_subagent, self._given, self._is_running

    def restore_state(self, state: tuple[Any, ...]) -> None:
        """Takes what `save_state` returned."""
        by_id, waiting, self._by_subagent, self._given, self._is_running = state
        self._next_answered, self._inherited, self._reused = waiting
        self.of_run, self._retellings, self._replays, self._reopened, self._dropped = by_id

    def start(self, event: ToolCallStartEvent) -> None:
        """Adds a call, or reopens the call with this id if that is unfinished."""
        call_id, name = event["toolCallId"], event["toolCallName"]
        parent_id, subagent_id = event.get("parentMessageId"), event.get("subagentRunId")
        call = self._history.newest_call(call_id)
        before = None
        if call is not None:
            editing.close_buffer(self.buffers, call_id)
            before = self.of_run.get(call_id)
            self._note_inherited(call_id)
        is_of_run = before not in (None, _UNSURE)
        if call is not None and _is_unfinished(call, name, is_of_run):
            call = self._reopen(call, event, is_of_run)
        else:
            function: FunctionCall = {"name": name, "arguments": ""}
            tool_call: ToolCall = {"id": call_id, "type": "function", "function": function}
            if call is not None:
                self._retellings[call_id] = _Retelling(tool_call, parent_id, subagent_id, before)
            call = self._place(tool_call, parent_id, subagent_id)
        self.of_run[call_id], self._is_running = _OPEN, True
        if subagent_id is not None:
            self._by_subagent.setdefault(subagent_id, []).append(call_id)
        self._editor.merge_metadata(call.tool_call, event)
        if call_id not in self._reopened:
            self._open_buffer(call)
            self._editor.notify("tool_call", call.parent.message, call.tool_call, "")

    def open_buffer(self, event: ToolCallArgsEvent | ToolCallEndEvent) -> DeltaBuffer | None:
        """Returns a buffer for the event's delta and metadata, or None if they need none."""
        call = self._history.newest_call(event["toolCallId"])
        if call is None:
            self._editor.warn_skipped(event, "toolCallId", "tool call")
            return None
        if event["toolCallId"] in self._reopened:
            delta = (
                "" if event["type"] == "TOOL_CALL_END" else event["delta"].lstrip(JSON_WHITESPACE)
            )
            if not delta:
                self._editor.merge_metadata(call.tool_call, event)
                return None
            # The agent was not sent the unfinished call, so it may just as well begin anew.
            if delta[0] in "{[" or not call.is_unclosed():
                self._start_over(call, event)
            self._reopened.discard(event["toolCallId"])
        return self._open_buffer(call)

    def end(self, event: ToolCallEndEvent) -> None:
        """Completes a call, unless the event marks it as cut off."""
        call_id, is_cut = event["toolCallId"], CUT_OFF in event.get("metadata", ())
        editing.close_buffer(self.buffers, call_id)
        self.of_run[call_id] = _UNSURE if is_cut else _ENDED
        call = self._history.newest_call(call_id)
        if call is None or is_cut:
            return
        if "metadata" in call.tool_call:
            set_mark(call.tool_call, CUT_OFF, False)
        self._history.take_early_results(call_id)
        if call_id in self._reopened and call.is_unclosed():
            self._start_over(call, event)
        self._reopened.discard(call_id)
        if call_id in self._retellings:
            call = self._settle(call, self._retellings[call_id], event)
        if call is not None and self._editor.listener is not None and not call.is_unclosed():
            self._editor.notify("tool_call_end", call.parent.message, call.tool_call, "")

    def add_result(self, event: ToolCallResultEvent) -> None:
        """Adds a result, or updates the one that it replaces."""
        call_id, message_id = event["toolCallId"], event["messageId"]
        call = self._call_for_result(call_id)
        namesake = self._history.entries.find(message_id)
        if namesake is not None and namesake.message.get("toolCallId") != call_id:
            namesake = None
        if call_id in self._replays:
            if self._is_replayed(event, call, namesake):
                return
            call = self._call_after_replay(event, call)
        known = self._result_to_update(event, call, namesake)
        message: Any
        if known is None:
            if namesake is not None:
                message_id = self._history.entries.unused_id(message_id)
            message = {"id": message_id, "role": "tool", "toolCallId": call_id, "content": ""}
            self._history.add_result(message, call)
        else:
            message = known.message
            if message["content"] != event["content"]:
                message.pop("error", None)
                self._history.renew_result(known)
        self._editor.replace_content(message, event)
        self._editor.merge_metadata(message, event)
        self._editor.notify("tool_result", message, None if call is None else call.tool_call, "")

    def add_own_result(self, message: ToolMessage) -> None:
        """Adds a result of the application's own, which one from the agent will replace."""
        if not message["id"].startswith(OWN_RESULT_PREFIX):
            self._given.add(message["id"])
        self._history.add_result(message, self._history.call_for_result(message["toolCallId"]))

    def store_encrypted_value(self, call_id: str, value: str) -> bool:
        """Gives the value to the newest call with this id. Returns False if there is none."""
        call = self._history.newest_call(call_id)
        if call is None:
            return False
        call.tool_call["encryptedValue"] = value
        if call_id in self._replays:
            replay = self._replays[call_id]
            replay.tool_call["encryptedValue"] = value
        return True

    def take_snapshot(self, messages: list[Message], event: MessagesSnapshotEvent) -> None:
        """Replaces the messages, and notes the calls that this brings and drops."""
        before = dict(self._history.calls)
        waiting = self._waiting_in_last_turn()
        for call in waiting:
            self._note_inherited(call.tool_call["id"])
        kept = self._history.take_snapshot(messages)
        for call_id, retelling in self._retellings.items():
            self._keep_unfinished(call_id, retelling)
        self._note_new_calls(messages, before)
        self._supersede_again(before)
        self._remember_dropped(before)
        self._editor.notify("messages", None, None, "")
        if kept:
            call_id = _call_id_of(kept[0])
            note = f"results that it lacks are kept, such as that of {quote(call_id)}"
            self._editor.warn(event, "missing-result", ("messages",), note)
        for call in waiting:
            if call.tool_call["id"] not in self._history.calls and self.is_complete(call):
                note = f"it drops the call {quote(call.tool_call['id'])}, which has no result"
                self._editor.warn(event, "dropped-call", ("messages",), note)
                break

    def stop_subagent(self, subagent_id: str) -> None:
        """Notes that a failed subagent closed its calls, however far their arguments had got."""
        for call_id in self._by_subagent.pop(subagent_id, ()):
            if self.of_run.get(call_id) == _ENDED:
                self.of_run[call_id] = _UNSURE

    def begin_run(self) -> None:
        """Forgets the last run, which has ended."""
        self.of_run.clear()
        self._replays.clear()
        self._next_answered.clear()
        self._inherited.clear()
        self._reused.clear()
        self._by_subagent.clear()

    def end_run(self, was_stopped: bool) -> None:
        """Cuts off the calls that are still open."""
        if not self._is_running:
            return
        self._is_running = False
        self.mark_open_calls()
        for call_id, progress in self.of_run.items():
            if was_stopped or progress == _OPEN:
                self.of_run[call_id] = _UNSURE
        for call_id, retelling in self._retellings.items():
            self._drop_fragment(call_id, retelling)
        self._retellings.clear()
        self._reopened.clear()

    def restore_awaited(self, outcome: RunFinishedOutcome) -> None:
        """Puts back the replays that the agent turns out to wait for, which makes them new."""
        if not self._replays or outcome["type"] == "cancelled":
            return
        if outcome["type"] == "success":
            awaited = outcome.get("pendingToolCallIds", [])
        else:
            awaited = [each["toolCallId"] for each in outcome["interrupts"] if "toolCallId" in each]
        for call_id in awaited:
            if call_id in self._replays and not self._history.waiting_calls(call_id):
                self._restore(call_id)

    def mark_open_calls(self) -> None:
        """Marks the open calls whose text does not show that it is unfinished, until they end."""
        for call_id, progress in self.of_run.items():
            call = self._history.newest_call(call_id) if progress == _OPEN else None
            if call is not None:
                set_mark(call.tool_call, CUT_OFF, not (call.results or call.is_unclosed()))

    def ids_so_far(self) -> dict[str, bool]:
        """Returns the ids of the run's calls, without those that it has only begun to retell."""
        call_ids = dict.fromkeys(self.of_run, True)
        for call_id, retelling in self._retellings.items():
            if retelling.before is None and self.of_run.get(call_id) == _OPEN:
                del call_ids[call_id]
        return call_ids

    def is_complete(self, call: Call) -> bool:
        """Tells whether all of an unanswered call's arguments have arrived."""
        call_id = call.tool_call["id"]
        newest = self._history.newest_call(call_id)
        progress = self.of_run.get(call_id, _UNSURE) if newest in (call, None) else _UNSURE
        # If the arguments of a call that ended are malformed, that is what the model wrote.
        return call.looks_complete() if progress == _UNSURE else progress == _ENDED

    def _open_buffer(self, call: Call) -> DeltaBuffer:
        buffer = call.buffer = DeltaBuffer(self._editor, call.parent.message, call.tool_call)
        self.buffers[call.tool_call["id"]] = buffer
        return buffer

    def _place(self, tool_call: ToolCall, parent_id: str | None, subagent_id: str | None) -> Call:
        """Adds a call to the assistant message with that id, or else to a new one."""
        call_id, entries = tool_call["id"], self._history.entries
        parent = None if parent_id is None else entries.find(parent_id)
        earlier = self._history.newest_call(call_id)
        # Calls that share an id keep their order, and no message holds two of them.
        if (
            parent is not None
            and parent.message["role"] == "assistant"
            and (earlier is None or earlier.parent.block < parent.block)
        ):
            self._history.add_call(parent, tool_call)
        else:
            message_id = parent_id if parent_id and parent is None else call_id
            if earlier is not None:
                message_id = entries.unused_id(message_id)
            message: AssistantMessage = {"id": message_id, "role": "assistant"}
            message["toolCalls"] = [tool_call]
            if subagent_id is not None and entries.find(message_id) is None:
                message["subagentRunId"] = subagent_id
            self._history.append(message)
        return self._history.calls[call_id][-1]

    def _reopen(self, call: Call, event: ToolCallStartEvent, is_of_run: bool) -> Call:
        call_id, name, tool_call = event["toolCallId"], event["toolCallName"], call.tool_call
        parent_id, subagent_id = event.get("parentMessageId"), event.get("subagentRunId")
        if self._is_left_behind(call, parent_id):
            self._history.remove_call(call)
            call = self._place(tool_call, parent_id, subagent_id)
            self._editor.notify("messages", None, None, "")
        call.is_indexed = False
        if not is_of_run and call.arguments():
            self._reopened.add(call_id)
        if len(self._history.calls[call_id]) > 1 and call_id not in self._retellings:
            before = self.of_run.get(call_id)
            self._retellings[call_id] = _Retelling(tool_call, parent_id, subagent_id, before)
        if tool_call["function"]["name"] != name:
            call.rewrite(name, call.arguments() if is_of_run else "")
            self._warn(event, "renamed-call", "the known call {} was renamed")
        return call

    def _is_left_behind(self, call: Call, parent_id: str | None) -> bool:
        """Its result has to follow the last user message, or the agent would not continue."""
        is_in_its_parent = parent_id == call.parent.message["id"]
        return self._history.is_in_earlier_turn(call.parent) and not is_in_its_parent

    def _start_over(self, call: Call, event: ToolCallArgsEvent | ToolCallEndEvent) -> None:
        call.rewrite(call.tool_call["function"]["name"], "")
        self._warn(event, "repeated-call", "the call {} is streamed again, and starts over")

    def _settle(self, call: Call, retelling: _Retelling, event: ToolCallEndEvent) -> Call | None:
        """Compares a retelling that has ended. Returns the call, if one has newly got complete."""
        call_id = event["toolCallId"]
        calls = self._history.calls[call_id]
        if len(calls) < 2:
            return call
        earlier = calls[-2]
        twin = self._twin_of(call, earlier, retelling)
        if twin is not None and twin.is_answered() and _has_no_other_result(call, twin):
            del self._retellings[call_id], self.of_run[call_id]
            if retelling.before is not None:
                self.of_run[call_id] = _ENDED if retelling.is_rival else _UNSURE
            if not call.results:
                self._replays[call_id] = retelling
            self._remove(call)
            self._warn(event, "repeated-call", "the answered call {} was streamed again")
            return None
        if twin is not None and not twin.results:
            self._inherited.get(call_id, set()).discard(twin.signature())
            return self._correct(twin, call, event)
        if earlier.results or call.is_unclosed():
            return call
        settled = call if retelling.is_rival else self._correct(earlier, call, event)
        if call_id in self._inherited and call_id not in self._reused:
            self._reused.add(call_id)
            self._history.supersede(call_id, self._inherited[call_id])
        if retelling.is_rival:
            note = "another call of this run has the id {}, and both are kept"
            self._warn(event, "reused-id", note)
        return settled

    def _note_inherited(self, call_id: str) -> None:
        """Notes which calls wait under an id, before the run does anything to them."""
        if call_id not in self.of_run and call_id not in self._inherited:
            waiting = self._history.waiting_calls(call_id)
            if waiting:
                self._inherited[call_id] = {call.signature() for call in waiting}

    def _supersede_again(self, before: dict[str, list[Call]]) -> None:
        """Marks the superseded calls in a snapshot, whose agent knows nothing of the marks."""
        for call_id, calls in self._history.calls.items():
            if len(calls) > 1:
                signatures = set(self._inherited[call_id]) if call_id in self._reused else set()
                for old in before.get(call_id, ()):
                    if old.is_superseded():
                        signatures.add(old.signature())
                if signatures:
                    self._history.supersede(call_id, signatures)

    def _twin_of(self, call: Call, earlier: Call, retelling: _Retelling) -> Call | None:
        """Returns the call that a retelling repeats. A replay may leave its arguments out."""
        if call.tool_call["function"] == earlier.tool_call["function"]:
            return earlier
        is_bare = is_blank(call.arguments()) and _name_of(call) == _name_of(earlier)
        is_in_place = (
            retelling.parent_id is None or retelling.parent_id == earlier.parent.message["id"]
        )
        if is_bare and (is_in_place or not earlier.results):
            return earlier
        return None if call.is_unclosed() else self._history.twin_of(call)

    def _correct(self, old: Call, new: Call, event: ToolCallEndEvent) -> Call | None:
        """Makes one call of an unanswered one and its retelling, whose name and arguments hold."""
        retelling = self._retellings.pop(event["toolCallId"])
        is_renamed = _name_of(old) != _name_of(new)
        has_arguments = not is_blank(new.arguments())
        arguments = (new if is_renamed or has_arguments else old).arguments()
        # A call that no longer waits would not get the next result where it stands.
        is_passed = old.queue is None and (
            old.is_superseded() or old is not self._history.calls[event["toolCallId"]][-2]
        )
        is_moved = is_passed or bool(new.results) or self._is_left_behind(old, retelling.parent_id)
        kept, gone = (new, old) if is_moved else (old, new)
        metadata = old.tool_call.get("metadata", {}) | new.tool_call.get("metadata", {})
        kept.tool_call.update(old.tool_call | new.tool_call)
        if metadata:
            kept.tool_call["metadata"] = metadata
            set_mark(kept.tool_call, CUT_OFF, False)
            set_mark(kept.tool_call, SUPERSEDED, False)
        self._history.rewrite_call(kept, _name_of(new), arguments)
        self._remove(gone)
        if not retelling.is_rival:
            self._next_answered[event["toolCallId"]] = kept.tool_call
        if is_renamed:
            self._warn(event, "renamed-call", "the known call {} was renamed")
        if has_arguments:
            self._warn(event, "repeated-call", "the call {} is streamed again, and starts over")
        return None if retelling.is_rival else kept

    def _drop_fragment(self, call_id: str, retelling: _Retelling) -> None:
        """Removes a retelling that was cut off, if the earlier call says all that it does."""
        calls = self._history.calls.get(call_id, [])
        if len(calls) < 2:
            return
        earlier, call = calls[-2], calls[-1]
        if call.results or self.is_complete(call):
            return
        is_correction = not (earlier.results or retelling.is_rival)
        is_start = _name_of(call) == _name_of(earlier) and could_become(
            call.arguments(), earlier.arguments()
        )
        if is_correction or is_start:
            self._remove(call)
            if retelling.before is None:
                self.of_run.pop(call_id, None)

    def _keep_unfinished(self, call_id: str, retelling: _Retelling) -> None:
        """Puts an open retelling back after a snapshot, lest its deltas go to an earlier call."""
        call = self._history.newest_call(call_id)
        if self.of_run.get(call_id) == _OPEN and call is not None:
            if call.results or call.tool_call["function"] != retelling.tool_call["function"]:
                self._place(retelling.tool_call, retelling.parent_id, retelling.subagent_id)
            else:
                retelling.tool_call = call.tool_call

    def _remove(self, call: Call) -> None:
        self._history.remove_call(call)
        self._editor.notify("messages", None, None, "")

    def _restore(self, call_id: str) -> Call:
        replay, self.of_run[call_id] = self._replays.pop(call_id), _ENDED
        call = self._place(replay.tool_call, replay.parent_id, replay.subagent_id)
        self._editor.notify("tool_call_end", call.parent.message, call.tool_call, "")
        return call

    def _call_for_result(self, call_id: str) -> Call | None:
        retold = self._next_answered.pop(call_id, None) if self._next_answered else None
        if retold is not None:
            for call in self._history.waiting_calls(call_id):
                if _is_among(call, [retold]):
                    return call
        return self._history.call_for_result(call_id)

    def _original_of(self, call_id: str) -> Call | None:
        """Returns the answered call that the replay with this id repeated."""
        replay = self._replays[call_id]
        twin = self._history.twin_of(detached_call(replay.tool_call))
        return twin or self._history.newest_call(call_id)

    def _is_replayed(
        self, event: ToolCallResultEvent, call: Call | None, namesake: Entry | None
    ) -> bool:
        """Tells whether the event only repeats a result, behind the replay of its call."""
        if call is not None and not call.results and namesake is None:
            return False
        original = self._original_of(event["toolCallId"])
        results = [] if original is None else list(original.results.values())
        if namesake is not None and (namesake in results or call is None or call.results):
            results.append(namesake)
        elif namesake is not None:
            return False
        return event["content"] in [_content_of(entry) for entry in results]

    def _call_after_replay(self, event: ToolCallResultEvent, call: Call | None) -> Call | None:
        """Returns the call for a new result that follows a replay.

        The agent has carried the call out a second time, so the replay was a new call, if the
        first was in this very run, or was in an earlier turn and has a result with another id.
        """
        call_id = event["toolCallId"]
        original = self._original_of(call_id)
        latest = None if original is None else original.latest_result()
        if call is None or not call.results or original is None or latest is None:
            return call
        replay = self._replays[call_id]
        is_again = replay.is_rival or (
            self._history.is_in_earlier_turn(original.parent)
            and event["messageId"] not in original.results
        )
        return (
            self._restore(call_id) if is_again and not is_own_result(latest.message) else original
        )

    def _result_to_update(
        self, event: ToolCallResultEvent, call: Call | None, namesake: Entry | None
    ) -> Entry | None:
        """Returns the result that the event repeats or updates. The application's makes way."""
        message_id = event["messageId"]
        if call is None:
            return self._history.early_result(event["toolCallId"], message_id)
        latest = call.latest_result()
        if latest is None:
            return self._history.early_result(event["toolCallId"], message_id)
        if message_id in call.results:
            return call.results[message_id]
        if namesake is not None:
            # The result of a reused id was given a number, which the agent does not know of.
            is_numbered = latest.message["id"].startswith(f"{message_id}-")
            is_same = _content_of(namesake) == event["content"]
            return latest if is_numbered and not is_same else namesake
        own = latest.message
        if is_own_result(own) and own.get("content") == event["content"]:
            return latest
        if is_own_result(own) or own["id"] in self._given:
            self._given.discard(own["id"])
            self._history.remove_result(latest)
            self._editor.notify("messages", None, None, "")
        return None

    def _waiting_in_last_turn(self) -> list[Call]:
        waiting = []
        for calls in self._history.calls.values():
            call = calls[-1]
            if not call.results and not self._history.is_in_earlier_turn(call.parent):
                waiting.append(call)
        return waiting

    def _note_new_calls(self, snapshot: list[Message], before: dict[str, list[Call]]) -> None:
        """Counts the unanswered calls that a snapshot brings among those of the run."""
        call_ids = [made["id"] for message in last_turn(snapshot) for made in calls_of(message)]
        for call_id in dict.fromkeys(call_ids):
            call = self._history.newest_call(call_id)
            may_reuse = call_id in self._inherited and call_id not in self._reused
            if call is None or call.results or (call_id in self.of_run and not may_reuse):
                continue
            old = before.get(call_id, [])
            known = [each.tool_call for each in old] or self._dropped.get(call_id, [])
            is_extra = len(self._history.calls[call_id]) > len(known)
            if is_extra or not (_has_the_place_of(call, old) or _is_among(call, known)):
                self.of_run.setdefault(call_id, _UNSURE)
                if may_reuse and self.of_run[call_id] != _OPEN:
                    self._reused.add(call_id)

    def _remember_dropped(self, before: dict[str, list[Call]]) -> None:
        for call_id, calls in before.items():
            if call_id not in self._history.calls:
                self._dropped.pop(call_id, None)
                self._dropped[call_id] = [call.tool_call for call in calls]
        if len(self._dropped) > _REMEMBERED_DROPPED_IDS:
            self._dropped = dict(list(self._dropped.items())[-_REMEMBERED_DROPPED_IDS:])

    def _warn(self, event: Event, kind: str, note: str) -> None:
        """`note` has `{}` where the call's id goes."""
        key = "toolCallName" if kind == "renamed-call" else "toolCallId"
        self._editor.warn(event, kind, (key,), note.format(quote(str(event.get("toolCallId")))))


def last_turn(messages: list[Message]) -> list[Message]:
    """Returns the messages behind the last user message."""
    first = len(messages)
    while first and messages[first - 1]["role"] != "user":
        first -= 1
    return messages[first:]


def _is_unfinished(call: Call, name: str, is_of_run: bool) -> bool:
    """Tells whether a start event continues the call, rather than retells it."""
    if call.results:
        return False
    if is_of_run:
        return not call.is_whole() and (name == _name_of(call) or call.is_unclosed())
    return not call.looks_complete()


def _is_among(call: Call, tool_calls: list[ToolCall]) -> bool:
    for tool_call in reversed(tool_calls):
        if tool_call["function"] == call.tool_call["function"]:
            return True
        other = detached_call(tool_call)
        if other.signature() == call.signature():
            return True
    return False


def _has_the_place_of(call: Call, old_calls: list[Call]) -> bool:
    """A snapshot may store other arguments than were streamed, such as with defaults filled in."""
    for old in reversed(old_calls):
        if old.parent is call.parent:
            return not old.results and _name_of(old) == _name_of(call)
    return False


def _has_no_other_result(call: Call, twin: Call) -> bool:
    """A result may come before the end of its call."""
    latest, known = call.latest_result(), twin.latest_result()
    return latest is None or (known is not None and _content_of(latest) == _content_of(known))


def _name_of(call: Call) -> str:
    return call.tool_call["function"]["name"]


def _content_of(result: Entry) -> object:
    return result.message.get("content")


def _call_id_of(result: Entry) -> str:
    return str(result.message.get("toolCallId"))
