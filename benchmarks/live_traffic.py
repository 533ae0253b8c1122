"""Many open streams that take turns, with one event to a chunk and fresh ids in every stream.

The streams stay open from one round to the next, and each round is the next stretch of the same
traffic for every contender. A stream that ends is finished and replaced, within the timing.
"""

import random
import re
import types
from asyncio import CancelledError
from contextlib import contextmanager, suppress
from itertools import count
from time import perf_counter

import pytest

from agui_codec import EventReader, Pipeline
from benchmarks.workloads import RECORDED, frames_of

# This is also about the number of events, which only chunk events and the ends of streams change.
CHUNKS_IN_A_ROUND = 30_000
CHUNKS_IN_A_BATCH = 200
MIXES = {
    "texts": [each for each in RECORDED if "-long-text" in each.name],
    "tool runs": [each for each in RECORDED if b'"TOOL_CALL_' in each.body],
    "short runs": [each for each in RECORDED if not each.is_long],
    "all recordings": RECORDED,
}

_ID = re.compile(rb'("(?:id|\w+Id|\w+_id)": ?")([^"\\]+)(?=")')
# Each stream has random digits in its place. The length is the same, so protobuf's lengths hold.
_PLACEHOLDER = b"~STREAM~"

stream_counts = pytest.mark.parametrize("streams", [1, 100, 1000], ids="{}_open".format)


def with_placeholders(body):
    """Puts the placeholder over the start of each id that is long, such as a UUID, or before it."""

    def marked(found):
        key, value = found.groups()
        return key + _PLACEHOLDER + (value[len(_PLACEHOLDER) :] if len(value) >= 32 else value)

    return _ID.sub(marked, body)


class Traffic:
    """Endless traffic, in rounds of turns. The same arguments give the same traffic on each wire.

    A round is two lists: the slot of the stream whose turn it is, and its chunk. An empty chunk
    ends the stream, and the slot's next chunk begins a new one.
    """

    def __init__(self, recordings, streams, encode=bytes):
        self.streams = streams
        self._random = random.Random(1)
        self._runs = [
            [*map(encode, frames_of(with_placeholders(each.body))), b""] for each in recordings
        ]
        # At any one moment, a long run is more likely to be open than a short one.
        running = self._random.choices(self._runs, [*map(len, self._runs)], k=streams)
        self._open = [*map(self._with_fresh_ids, running)]
        # The first round is not timed. It takes each stream to some point of its run.
        lead_in = [
            slot
            for slot, run in enumerate(running)
            for _ in range(self._random.randrange(len(run)))
        ]
        self.first_round = self._turns(lead_in + self._shuffled_slots())
        self._latest = 0, self.first_round

    def __str__(self):
        return f"{self.streams:,} live stream{'s' if self.streams > 1 else ''}"

    def rounds(self):
        """Yields each round to one contender. All contenders must go through them in step."""
        for number in count():
            if number > self._latest[0]:
                self._latest = number, self._turns(self._shuffled_slots())
            assert number == self._latest[0]
            yield self._latest[1]

    def _shuffled_slots(self):
        slots, passes = range(self.streams), range(CHUNKS_IN_A_ROUND // self.streams)
        return [slot for _ in passes for slot in self._random.sample(slots, len(slots))]

    def _turns(self, slots):
        chunks = []
        for slot in slots:
            chunks.append(next(self._open[slot]))
            if not chunks[-1]:
                self._open[slot] = self._with_fresh_ids(self._random.choice(self._runs))
        return slots, chunks

    def _with_fresh_ids(self, run):
        digits = self._random.randbytes(len(_PLACEHOLDER) // 2).hex().encode()
        return (chunk.replace(_PLACEHOLDER, digits) for chunk in run)

    def same_once_checked(self, ours, theirs, only=list):
        """Compares the first round's events, once a pipeline for each stream has checked theirs."""
        pipelines = [Pipeline(on_warning=bool) for _ in range(self.streams)]
        sent, checked = iter(theirs), []
        for slot, chunk in zip(*self.first_round, strict=True):
            if chunk:
                checked += pipelines[slot].feed(next(sent))
            else:
                pipelines[slot].finish()
                pipelines[slot] = Pipeline(on_warning=bool)
        return ours == only(checked) and next(sent, None) is None


def taking_turns(traffic, take):
    """Returns a contender that passes the next round to `take`. Only that is timed.

    A server reads a chunk right after the socket has written it, so the chunk is in the processor's
    cache and the stream's state may not be. Each batch of chunks is therefore copied just before.
    """
    rounds = traffic.rounds()

    def contender(sink):
        (slots, chunks), elapsed = next(rounds), 0
        for first in range(0, len(slots), CHUNKS_IN_A_BATCH):
            batch = slice(first, first + CHUNKS_IN_A_BATCH)
            received = [memoryview(chunk).tobytes() for chunk in chunks[batch]]
            turns = zip(slots[batch], received, strict=True)
            start = perf_counter()
            take(turns, sink)
            elapsed += perf_counter() - start
        return elapsed

    return contender


def with_readers(traffic, content_type, new_reader=EventReader):
    readers = [new_reader(content_type, on_warning=bool) for _ in range(traffic.streams)]

    def take(turns, sink):
        for slot, chunk in turns:
            reader = readers[slot]
            if chunk:
                reader.push(chunk)
            else:
                reader.finish()
                readers[slot] = new_reader(content_type, on_warning=bool)
            for event in reader:
                sink(event)

    return taking_turns(traffic, take)


def with_buffers(traffic, loads):
    buffers = [b""] * traffic.streams

    def take(turns, sink):
        for slot, chunk in turns:
            if chunk:
                frames = (buffers[slot] + chunk).split(b"\n\n")
                buffers[slot] = frames.pop()
                for frame in frames:
                    sink(loads(frame[6:]))
            else:
                buffers[slot] = b""

    return taking_turns(traffic, take)


@types.coroutine
def _next_chunk():
    return (yield)


async def _body():
    while chunk := await _next_chunk():
        yield chunk


@contextmanager
def with_tasks(traffic, read):
    """Gives each slot a coroutine that reads one stream after another, and resumes them in turns.

    A turn of asyncio's loop costs several times as much as reading an event, and would hide the
    difference. So the coroutines are resumed directly, each with its chunk.
    """
    current_sink = None

    async def task():
        while True:
            async for event in read(_body()):
                current_sink(event)

    tasks = [task() for _ in range(traffic.streams)]
    resumers = [each.send for each in tasks]
    for resume in resumers:
        resume(None)

    def take(turns, sink):
        nonlocal current_sink
        current_sink = sink
        for slot, chunk in turns:
            resumers[slot](chunk)

    yield taking_turns(traffic, take)
    for each in tasks:
        with suppress(CancelledError):
            each.throw(CancelledError)
