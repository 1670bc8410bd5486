"""Tables for a terminal and for Markdown, in which a user's text is never taken for markup."""

import html
import io
import re
from collections.abc import Sequence
from typing import Any

Rows = Sequence[Sequence[Any]]  # The first row is the header.


def as_columns(rows: Rows, left: int = 1) -> str:
    """Return a table as aligned text. The first `left` columns are names, and the rest numbers."""
    from rich.console import Console  # Not above: `--help` should not wait for rich.
    from rich.table import Column, Table

    columns = (Column(justify="left" if i < left else "right") for i in range(len(rows[0])))
    table = Table(*columns, box=None, pad_edge=False, show_header=False)
    for row in rows:
        table.add_row(*(re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", cell_text(x)) for x in row))
    text = io.StringIO()
    plain: dict[str, Any] = {"markup": False, "emoji": False, "force_jupyter": False}
    Console(file=text, width=2**20, height=1, color_system=None, **plain).print(table)
    return text.getvalue().removesuffix("\n")


def as_markdown(rows: Rows, left: int = 1, markup: bool = False) -> str:
    """Return a Markdown table like `as_columns`. With `markup`, the cells are not escaped."""
    escape = str if markup else plain_markdown
    header, *body = (f"| {' | '.join(escape(cell_text(x)) for x in row)} |" for row in rows)
    return "\n".join([header, "|" + "---|" * left + "--:|" * (len(rows[0]) - left), *body])


def plain_markdown(text: str) -> str:
    """Return `text` on one line, with every character that Markdown would act on escaped."""
    return html.escape(re.sub(r"([\\`*_\[\]|#~$!])", r"\\\1", " ".join(text.split())), quote=False)


def cell_text(value: Any) -> str:
    """Return a value as a table shows it: None is blank, and a float has two decimals."""
    return "" if value is None else f"{value:,.2f}" if isinstance(value, float) else str(value)
