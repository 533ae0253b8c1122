"""Races our code against its peers, and prints the table of ratios."""

import gc
import platform
from pathlib import Path
from statistics import median
from time import perf_counter

import pytest

from agui_codec import ENGINE
from benchmarks.chart import draw_chart
from benchmarks.tables import Row, tables
from benchmarks.workloads import DISCARD

ROUNDS = 21
BYTES_IN_A_ROUND = 400_000


ROWS = pytest.StashKey[list[Row]]()


def pytest_addoption(parser):
    parser.addoption("--chart", type=Path, help="draw the recordings' ratios into this SVG file")


def pytest_configure(config):
    if ENGINE != "native":
        raise pytest.UsageError("the benchmarks need the native engine; run `make build`")
    config.stash[ROWS] = []


@pytest.fixture
def report(request):
    return lambda *fields, **named: request.config.stash[ROWS].append(Row(*fields, **named))


def output_of(contender):
    output = []
    contender(output.append)
    return output


def seconds(contender, times):
    """A contender that returns a time has left its own preparation out of it."""
    start = perf_counter()
    own_timings = [contender(DISCARD) for _ in range(times)]
    elapsed = perf_counter() - start
    return sum(own_timings) if own_timings[0] else elapsed


@pytest.fixture
def race(benchmark, report):
    """race(work, ours, *peers): each contender passes its results to the sink it is given.

    Every round times the peers and then us, so that a drift in the machine's speed cancels out.
    A figure is the median of the rounds' ratios.
    """

    def run(work, ours, *peers, recording=None, events_in_a_round=None):
        expected = output_of(ours)
        for peer in peers:
            for variant in peer.variants:
                assert peer.agrees(expected, output_of(variant)), f"{peer.name} disagrees"
        count = events_in_a_round or len(expected)
        del expected
        # What the benchmarks themselves hold would make each collection slow.
        gc.collect()
        gc.freeze()
        # A short recording is read many times in a round, for the clock's sake, each time anew.
        reads = 1 + BYTES_IN_A_ROUND // len(recording.body) if recording else 1
        peer_times = {variant: [] for peer in peers for variant in peer.variants}

        def time_peers():
            gc.collect()
            # The first peer, which matters most, runs next to us.
            for variant, times in reversed(peer_times.items()):
                times.append(seconds(variant, reads))

        our_times = []
        benchmark.pedantic(
            lambda: our_times.append(seconds(ours, reads)), setup=time_peers, rounds=ROUNDS
        )
        for peer in peers:
            fastest = min((peer_times[variant] for variant in peer.variants), key=median)
            ratio = median(theirs / mine for theirs, mine in zip(fastest, our_times, strict=True))
            rate = count * reads / median(our_times) if count > 1 else None
            report(work, peer.name, ratio, events_per_second=rate, recording=recording)

    return run


def pytest_terminal_summary(terminalreporter, config):
    rows = config.stash[ROWS]
    write = terminalreporter.write_line
    write(f"\n{platform.python_implementation()} {platform.python_version()}, {platform.machine()}")
    write("\n" + "\n\n".join(tables(rows)))
    if path := config.getoption("--chart"):
        path.write_text(draw_chart(rows))
