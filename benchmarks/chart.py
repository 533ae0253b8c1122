"""Draws the headline rows of the table as bars."""

from html import escape

# The work and the peer of each row, as the table names them.
HEADLINES = [
    ("SSE tokens to events", "B"),
    ("Protobuf tokens to events", "B"),
    ("`read_events`, SSE tokens", "B"),
    ("SSE nested to events", "B"),
    ("`read_events`, SSE nested", "B"),
    ("`keep_raw=False`, SSE nested", "B"),
    ("Token dicts to SSE", "orjson one-liner"),
    ("Token dicts to protobuf", "orjson one-liner"),
]
LEFT, WIDTH, TOP, STEP = 215, 380, 44, 26


def draw_chart(rows):
    figures = {(row.work, row.against): row.figure for row in rows}
    unit = WIDTH / max(figures[headline] for headline in HEADLINES)
    bottom = TOP + STEP * len(HEADLINES)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 660 {bottom + 28}" width="660" '
        'font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="12" y="24" font-weight="bold">'
        "Speed relative to hand-written orjson or msgspec code that checks nothing</text>",
        f'<path d="M{LEFT + unit:.0f} {TOP - 6}V{bottom + 2}" stroke="#999"/>',
        f'<text x="{LEFT + unit:.0f}" y="{bottom + 18}" text-anchor="middle">1x</text>',
    ]
    for index, headline in enumerate(HEADLINES):
        top, length = TOP + STEP * index, figures[headline] * unit
        name = escape(headline[0].replace("`", ""))
        parts += [
            f'<text x="{LEFT - 8}" y="{top + 14}" text-anchor="end">{name}</text>',
            f'<rect x="{LEFT}" y="{top}" width="{length:.0f}" height="18" fill="#3274a1"/>',
            f'<text x="{LEFT + max(length, unit) + 6:.0f}" y="{top + 14}">'
            f"{figures[headline]:.1f}x</text>",
        ]
    return "\n".join([*parts, "</svg>\n"])
