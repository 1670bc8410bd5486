"""Rows under a header, as text for a terminal, as Markdown and as HTML. Text stays text."""

import html
import re
from collections.abc import Sequence
from typing import Any

Rows = Sequence[Sequence[Any]]


def as_columns(rows: Rows, left: int = 1) -> str:
    """The first `left` columns are names, and the others numbers."""
    cells = [[re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", _cell(x)) for x in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    forms = [f"{'<' if i < left else '>'}{width}" for i, width in enumerate(widths)]
    return "\n".join("  ".join(map(format, row, forms)) for row in cells)


def as_markdown(rows: Rows, left: int = 1, markup: bool = False) -> str:
    """The first `left` columns are names. With `markup`, the cells are Markdown already."""
    header, *body = (
        [_cell(x) if markup else plain_markdown(_cell(x)) for x in row] for row in rows
    )
    rule = "|" + "---|" * left + "--:|" * (len(header) - left)
    header_line, *lines = (f"| {' | '.join(row)} |" for row in (header, *body))
    return "\n".join([header_line, rule, *lines])


def as_html(rows: Rows, left: int = 1) -> str:
    """The first `left` columns are names, and the others have the class `number`.

    Each cell has its column's heading as `data-label`, for a screen too narrow for the columns.
    """
    labels = [f' data-label="{html.escape(_cell(heading))}"' for heading in rows[0]]

    def line(row: Sequence[Any], tag: str) -> str:
        kinds = [x + ' class="number"' * (place >= left) for place, x in enumerate(labels)]
        cells = zip(kinds, map(html.escape, map(_cell, row)), strict=True)
        return "<tr>" + "".join(f"<{tag}{kind}>{text}</{tag}>" for kind, text in cells) + "</tr>"

    body = "\n".join(line(row, "td") for row in rows[1:])
    return f"<table>\n<thead>{line(rows[0], 'th')}</thead>\n<tbody>\n{body}\n</tbody>\n</table>"


def plain_markdown(text: str) -> str:
    """`text` on one line, with nothing left that Markdown would act on."""
    return html.escape(re.sub(r"([\\`*_\[\]|#~$!])", r"\\\1", " ".join(text.split())), quote=False)


def _cell(value: Any) -> str:
    return "" if value is None else f"{value:,.2f}" if isinstance(value, float) else str(value)
