"""Draws a bar for every recording, in a panel for each of the three headline figures."""

from html import escape
from platform import python_version_tuple

from benchmarks.tables import in_order

TITLE = "Speed relative to hand-written orjson or msgspec code that checks nothing"
PANELS = {
    "`read_events`": "Reading, checked",
    "`Session`": "A session",
    "`encode_sse`": "Encoding",
}
LEFT, PANEL, LONGEST_BAR, TOP, STEP = 290, 170, 125, 76, 17
FASTER, SLOWER = "#3274a1", "#c0703a"


def draw_chart(rows):
    rows = [row for row in rows if row.recording and row.work in PANELS]
    main_peers = {row.work: row.against for row in reversed(rows)}
    rows = [row for row in rows if row.against == main_peers[row.work]]
    tops = {
        # The short recordings stand apart.
        recording: TOP + STEP * (index + (not recording.is_long))
        for index, recording in enumerate(in_order(rows))
    }
    unit = LONGEST_BAR / max(row.figure for row in rows)
    width, bottom = LEFT + PANEL * len(PANELS), max(tops.values()) + STEP
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 26}" '
        f'width="{width}" font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        _text(12, 24, f"{TITLE}, on CPython {'.'.join(python_version_tuple()[:2])}"),
        _text(LEFT - 8, TOP - 14, "Recording, and its events", "end"),
        *(
            _text(LEFT - 8, top + 11, f"{each.label}, {each.event_count}", "end")
            for each, top in tops.items()
        ),
    ]
    for index, (work, title) in enumerate(PANELS.items()):
        left = LEFT + PANEL * index
        parts += [
            _text(left, TOP - 14, title),
            *(
                _bar(left, tops[row.recording], row.figure, unit)
                for row in rows
                if row.work == work
            ),
            f'<path d="M{left + unit:.0f} {TOP - 6}V{bottom + 2}" stroke="#555"/>',
            _text(left + unit, bottom + 16, "1x", "middle"),
        ]
    return "\n".join([*parts, "</svg>\n"])


def _bar(left, top, figure, unit):
    fill = FASTER if figure >= 1 else SLOWER
    bar = f'<rect x="{left}" y="{top}" width="{figure * unit:.0f}" height="13" fill="{fill}"/>'
    return bar + _text(left + max(figure, 1) * unit + 5, top + 11, f"{figure:.1f}x")


def _text(x, y, words, anchor="start"):
    return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'
