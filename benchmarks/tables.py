"""Prints the figures of the recordings as one table, with a column for each way of using them."""

from statistics import median


def recordings_table(rows):
    columns = list(dict.fromkeys(row.work for row in rows))
    cells = {(row.recording.name, row.work): _cell(row) for row in rows}
    recordings = sorted({row.recording for row in rows}, key=lambda r: (not r.is_long, r.name))
    lines = [["Recording", "Events", *columns], ["---", "--:", *["--:"] * len(columns)]]
    for each in recordings:
        figures = [cells.get((each.name, column), "") for column in columns]
        lines.append([each.name + " (warns)" * each.warns, str(each.event_count), *figures])
    for name, is_long in (("long", True), ("short", False)):
        lines += _summary(name, [row for row in rows if row.recording.is_long == is_long], columns)
    return "".join(f"\n| {' | '.join(line)} |" for line in lines) if rows else ""


def _cell(row):
    return f"{row.figure:.2f}x" + (f" ({row.verdict()})" if row.is_missed() else "")


def _summary(name, rows, columns):
    figures = [[row.figure for row in rows if row.work == column] for column in columns]
    return [
        [
            f"**{title}, {name}**",
            "",
            *(f"**{pick(each):.2f}x**" if each else "" for each in figures),
        ]
        for title, pick in (("Median", median), ("Worst", min))
    ]
