"""The fuzz targets. None may crash, or raise anything but a `CodecError`.

Each takes bytes, and whether to compare its outcome with that of the Python engine or another
oracle, which takes many times longer than the native code.
"""

from collections.abc import Callable
from typing import NamedTuple

from tests.fuzz import builders, documents, models, reading, seeds, serving, threads
from tests.support.pressure import collector_pressure


class Target(NamedTuple):
    run: Callable
    all_seeds: Callable
    takes_json: bool = False

    def run_under_pressure(self, data):
        """The input's size decides how often another stream ends."""
        with collector_pressure(period=1 + len(data) % 40):
            self.run(data, False)

    def seeds(self):
        return [seed for seed in self.all_seeds() if len(seed) <= seeds.LONGEST]


TARGETS = {
    "sse": Target(reading.fuzz_sse, seeds.sse_bodies),
    "frames": Target(reading.fuzz_frames, seeds.frames),
    "json": Target(reading.fuzz_json, seeds.sse_events),
    "reader": Target(reading.fuzz_reader, seeds.json_lines),
    "protobuf": Target(reading.fuzz_protobuf, seeds.messages),
    "sse-builders": Target(builders.fuzz_sse_builders, seeds.sse_events),
    "protobuf-builders": Target(builders.fuzz_protobuf_builders, seeds.messages),
    "clean": Target(documents.fuzz_clean, seeds.events, takes_json=True),
    "encoders": Target(documents.fuzz_encoders, seeds.events, takes_json=True),
    "serving": Target(serving.fuzz_serving, seeds.events, takes_json=True),
    "models": Target(models.fuzz_models, seeds.events, takes_json=True),
    "patches": Target(documents.fuzz_patches, seeds.states, takes_json=True),
    "requests": Target(documents.fuzz_requests, seeds.requests, takes_json=True),
    "folding": Target(threads.fuzz_folding, seeds.threads, takes_json=True),
}
