"""Tables for a terminal, Markdown and LaTeX, in which a user's text is never taken for markup."""

import html
import io
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

Rows = Sequence[Sequence[Any]]  # The first row is the header.

_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma "
    "sigma tau upsilon varphi chi psi omega"
)
_MATH = dict(zip(map(chr, range(0x3B1, 0x3CA)), _GREEK.split(), strict=True))
_MATH |= {x.upper(): _MATH[x].removeprefix("var").title() for x in "γδθλξπσυφψω"}
_MATH |= {"\u03f5": "epsilon", "\xd7": "times", "\xb1": "pm", "≤": "leq", "≥": "geq", "→": "to"}
# Each of these prints as itself under every engine and font encoding, and needs no package.
_LATEX = {x: rf"\ensuremath{{\{name}}}" for x, name in _MATH.items()} | {"\u03bf": "o"}
_LATEX |= {x: "\\" + x for x in "#$%&_{}"} | {'"': r"\texttt{\char34}"}
_LATEX |= {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
_LATEX |= {"`": r"\textasciigrave{}", "\u2212": r"\ensuremath{-}"}
_LATEX |= {x: x for x in "ßæÆøØœŒłŁ…\u2013\u2014\u2018\u2019\u201c\u201d°²³·"}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307", "`'^~=u.", strict=True))
_ACCENTS |= dict(zip("\u0308\u030a\u030b\u030c\u0327", '"rHvc', strict=True))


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


def plain_latex(text: str) -> str:
    """Return `text` on one line, as LaTeX that prints it and does nothing else.

    pdfLaTeX stops at a character that it has no font for, so it is given the code point instead.
    """
    escaped = "".join(map(_latex_character, unicodedata.normalize("NFC", one_line(text))))
    escaped = re.sub(r"^[\[*]", r"{\g<0>}", escaped)  # The end of a row would take it as an option.
    return re.sub(r"([-,'])(?=\1)", r"\1\\mbox{}", escaped)  # Fonts join such pairs into one sign.


def _latex_character(character: str) -> str:
    if character in _LATEX or character.isascii():
        return _LATEX.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return rf"{{\ifdefined\Uchar {character}\else U+{ord(character):04X}\fi}}"


def one_line(text: str, most: int | None = None) -> str:
    """Return `text` as one printable line, without its middle if it is longer than `most`."""
    joiners = "\u200c\u200d"  # They print nothing, but some scripts are spelt with them.
    line = "".join(x if x.isprintable() or x in joiners else "?" for x in " ".join(text.split()))
    if most is None or len(line) <= most:
        return line
    return f"{line[: most // 2]}…{line[1 - most // 2 :]}"


def cell_text(value: Any) -> str:
    """Return a value as a table shows it: None is blank, and a float has two decimals."""
    if not isinstance(value, float):
        return "" if value is None else str(value)
    # A share that falls short, such as a win rate, must not read as 1.00.
    return f"{min(value, 0.999):.3f}" if 0.995 <= value < 1 else f"{value:,.2f}"
