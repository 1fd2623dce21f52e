"""Each measured figure as a share of its limit, as SVG."""

from html import escape

WIDTH, ROW, LABELS, LIMIT = 860, 19, 440, 170
_STYLE = (
    "text{font:12.5px system-ui,sans-serif;fill:#1c1d22}.group{font-weight:600}"
    ".met{fill:#4f52d3}.missed{fill:#c42b35}line{stroke:#1c1d22;stroke-dasharray:3}"
)


def chart(groups):
    """`groups` maps a benchmark's name to its targets: name, measured and limit."""
    shapes, y = [], ROW
    for group, targets in groups.items():
        y += ROW + 6
        shapes.append(f'<text class="group" x="12" y="{y}">{escape(group)}</text>')
        for name, measured, limit in targets:
            y += ROW
            share = measured / limit if limit else 2 * (measured > 0)
            length = max(1, min(share, 1.8) * LIMIT)
            kind = "met" if measured <= limit else "missed"
            shapes += [
                f'<text x="24" y="{y}">{escape(name)}</text>',
                f'<path class="{kind}" d="M{LABELS} {y - 11}h{length:.0f}v13H{LABELS}z"/>',
                f'<text x="{WIDTH - 100}" y="{y}">{measured:.3g} of {limit:g}</text>',
            ]
    line = LABELS + LIMIT
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {y + ROW}">',
            f'<style>{_STYLE}</style><rect width="100%" height="100%" fill="#fff"/>',
            *shapes,
            f'<line x1="{line}" x2="{line}" y1="{ROW + 6}" y2="{y + 6}"/>',
            f'<text x="{line}" y="{ROW}" text-anchor="middle">the limit: shorter is better</text>',
            "</svg>\n",
        ]
    )
