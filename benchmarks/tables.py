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


def _races(rows):
    """Returns each pair of a work and a peer once. A work's main peer comes before its others."""
    return list(dict.fromkeys((row.work, row.against) for row in rows))


def _summary(rows):
    def spread(race, is_long):
        raced = (row for row in rows if (row.work, row.against) == race)
        figures = [row.figure for row in raced if row.recording.is_long == is_long]
        return [f"{pick(figures):.2f}x" if figures else "" for pick in (median, min)]

    spreads = ["Long, median", "Long, worst", "Short, median", "Short, worst"]
    heads = {"Work": "---", "Against": "---", **dict.fromkeys(spreads, "--:")}
    return _table(
        heads, ([*race, *spread(race, True), *spread(race, False)] for race in _races(rows))
    )


def _each_recording(rows):
    columns = {}
    for work, peer in _races(rows):
        columns[f"{work} against {peer}" if work in columns else work] = work, peer
    cells = {(row.recording, row.work, row.against): f"{row.figure:.2f}x" for row in rows}
    return _table(
        {"Recording": "---", **dict.fromkeys(["Events", *columns], "--:")},
        (
            [
                each.label,
                str(each.event_count),
                *(cells.get((each, *race), "") for race in columns.values()),
            ]
            for each in in_order(rows)
        ),
    )
