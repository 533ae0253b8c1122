"""The figures as Markdown tables."""

from statistics import median
from typing import NamedTuple

from benchmarks.workloads import Recording


class Row(NamedTuple):
    work: str
    against: str
    figure: float
    unit: str = "x"
    events_per_second: float | None = None
    # Set where the same work is done on each recording.
    recording: Recording | None = None


def tables(rows):
    if by_recording := [row for row in rows if row.recording]:
        yield _summary(by_recording)
        yield _each_recording(by_recording)
    if others := [row for row in rows if not row.recording]:
        heads = {"Work": "---", "Events per second": "--:", "Against": "---", "Result": "--:"}
        yield _table(heads, map(_cells, others))


def in_order(rows):
    """Their recordings, the long ones first."""
    return sorted({row.recording for row in rows}, key=lambda each: (not each.is_long, each.name))


def _table(heads, lines):
    return "\n".join(f"| {' | '.join(line)} |" for line in [heads, heads.values(), *lines])


def _cells(row):
    rate = f"{float(f'{row.events_per_second:.3g}'):,.0f}" if row.events_per_second else ""
    return [row.work, rate, row.against, f"{row.figure:.2f}{row.unit}"]


def _summary(rows):
    def spread(work, is_long):
        figures = [r.figure for r in rows if r.work == work and r.recording.is_long == is_long]
        return [f"{pick(figures):.2f}x" if figures else "" for pick in (median, min)]

    spreads = ["Long, median", "Long, worst", "Short, median", "Short, worst"]
    heads = {"Work": "---", "Against": "---", **dict.fromkeys(spreads, "--:")}
    works = {row.work: row.against for row in rows}
    return _table(
        heads,
        ([work, peer, *spread(work, True), *spread(work, False)] for work, peer in works.items()),
    )


def _each_recording(rows):
    works = list(dict.fromkeys(row.work for row in rows))
    cells = {(row.recording, row.work): f"{row.figure:.2f}x" for row in rows}
    return _table(
        {"Recording": "---", **dict.fromkeys(["Events", *works], "--:")},
        (
            [each.label, str(each.event_count), *(cells.get((each, work), "") for work in works)]
            for each in in_order(rows)
        ),
    )
