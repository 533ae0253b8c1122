"""Lets contenders that each need processes of their own take turns on the machine.

All but one are stopped, with their agents. A ratio is the median of the rounds, so a drift in the
machine's speed cancels out.
"""

import asyncio
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from statistics import median
from time import process_time

ROUNDS = int(os.environ.get("AGUI_BENCH_ROUNDS", "9"))
SECONDS_IN_A_ROUND = 1


def take_turns(module, *contenders):
    """Runs `module` once with each contender's arguments, and returns each round's measurements."""
    with ExitStack() as stack:
        turns = [stack.enter_context(contender_process(module, *each)) for each in contenders]
        return [[take_turn() for take_turn in turns] for _ in range(ROUNDS)]


async def measure_on_request(crowd, cpu_clock=process_time):
    """Runs in a contender's process, and prints a measurement for each line of its input."""
    await asyncio.sleep(1)
    print(flush=True)
    while await asyncio.to_thread(sys.stdin.readline):
        await asyncio.sleep(0.3)  # This passes over the first turn, whose caches are cold.
        print(await crowd.measure(SECONDS_IN_A_ROUND, cpu_clock), flush=True)


@contextmanager
def contender_process(module, *arguments):
    """Gives a function that lets the contender run for one round, and returns its measurement."""

    def take_turn():
        os.killpg(process.pid, signal.SIGCONT)
        print(file=process.stdin, flush=True)
        seconds = float(process.stdout.readline())
        os.killpg(process.pid, signal.SIGSTOP)
        return seconds

    command = [sys.executable, "-m", module, *arguments]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        try:
            assert process.stdout.readline() == "\n"
            os.killpg(process.pid, signal.SIGSTOP)
            yield take_turn
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def report_rounds(report, work, peer, rounds):
    """Each round is our time for an event, and the peer's."""
    ratios = [theirs / mine for mine, theirs in rounds]
    mine, theirs = (f"{median(times) * 1e6:.0f} µs" for times in zip(*rounds, strict=True))
    report(f"{work} ({mine}), median", f"{peer} ({theirs})", median(ratios))
    report(f"{work}, worst round", peer, min(ratios))
