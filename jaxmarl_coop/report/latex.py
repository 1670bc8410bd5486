r"""Writing the table of final scores in LaTeX, and a document that shows it with the figures.

Every name passes through `_text`, so that LaTeX prints it and never acts on it.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from .._display.tables import one_line, plain_latex
from ..runner.display import short
from .figures import SCALE, Figure
from .findings import FEWEST_SEEDS, Findings, Score
from .paper import ALL_GAMES, LONGEST, Paper

_MOST = 24  # A page holds no more games or methods than these.
_MOST_BESIDE = 3  # With more columns than these, an interval goes below its score.
_DOCUMENT = r"""\documentclass{article}
\usepackage{booktabs, graphicx}
\setlength{\textwidth}{5.5in}\setlength{\oddsidemargin}{0.5in}
%% Shrinks what is too wide or too tall for the page.
\newcommand{\fitted}[1]{\sbox0{#1}%%
  \ifdim\wd0>\linewidth \sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi
  \ifdim\dimexpr\ht0+\dp0>0.85\textheight \sbox0{\resizebox*{!}{0.85\textheight}{\usebox0}}\fi
  \usebox0}
\begin{document}

\begin{table}[htp]
  \centering
  \caption{%s}
  \label{tab:scores}
  \medskip
  \fitted{\input{table.tex}\unskip}
\end{table}
%s
\end{document}
"""
_FIGURE = r"""
\begin{figure}[htp]
  \centering
  \fitted{\includegraphics{%(name)s.pdf}}
  \caption{%(caption)s}
  \label{fig:%(name)s}
\end{figure}
"""


class _Cell(NamedTuple):
    """A _Cell holds the LaTeX of a name or a score, and of the small print that goes with it."""

    main: str
    interval: str = ""
    remark: str = ""


def files(found: Findings, paper: Paper, figures: Mapping[str, Figure]) -> dict[str, bytes]:
    """Return table.tex, and report.tex, which compiles it and the figures with their captions."""
    scores = _shown(found)
    floats = [_FIGURE % {"name": x, "caption": plain_latex(y.caption)} for x, y in figures.items()]
    document = _DOCUMENT % (plain_latex(_caption(scores, paper)), "".join(floats))
    table = "\n".join(_tabular(_cells(scores, found, paper))) + "\n"
    return {"table.tex": table.encode(), "report.tex": document.encode()}


def notes(found: Findings) -> list[str]:
    """Return a note if the table leaves out some games or methods."""
    if len(_shown(found)) == len(found.scores):
        return []
    return [f"table.tex has room for {_MOST} games and {_MOST} methods. scores.csv has them all."]


def _shown(found: Findings) -> list[Score]:
    """Return the scores of the first games, for the methods that rank highest on any of them."""
    games: dict[str, list[Score]] = {}
    for score in found.scores:
        if len(games) < _MOST or score.game in games or score.game == ALL_GAMES:
            games.setdefault(score.game, []).append(score)
    ranked = sorted((place, x.method) for own in games.values() for place, x in enumerate(own))
    methods = list(dict.fromkeys(method for _, method in ranked))[:_MOST]
    return [score for own in games.values() for score in own if score.method in methods]


def _caption(scores: Sequence[Score], paper: Paper) -> str:
    seeds = _common_seeds(scores)
    over = f"{seeds} seed{'s' * (seeds > 1)}" if seeds else "the seeds"
    caption = (
        f"Final scores: the interquartile mean over {over}, with its 95% interval. Bold marks the "
        "best method and any whose interval overlaps with its own, where all had equal budgets "
        f"and at least {FEWEST_SEEDS} seeds."
    )
    if paper.references:
        caption += " Reference scores are in italics."
    return f"{caption} {SCALE}" if any(x.game == ALL_GAMES for x in scores) else caption


def _common_seeds(scores: Sequence[Score]) -> int | None:
    """Return the number of seeds, if every method has equally many on every game."""
    counts = {score.seeds for score in scores if score.game != ALL_GAMES}
    return counts.pop() if len(counts) == 1 else None


def _cells(scores: Sequence[Score], found: Findings, paper: Paper) -> list[list[_Cell]]:
    """Return the table with its headings. Games are its rows, unless they are the fewer."""
    methods = [method for method in paper.methods if any(x.method == method for x in scores)]
    references, counted = paper.references, _common_seeds(scores) is None
    names = [*map(_text, methods), *(rf"\textit{{{_text(name)}}}" for name in references)]
    rows, missing = [[_Cell("Game"), *map(_Cell, names)]], _Cell("--")
    for label in dict.fromkeys(score.game for score in scores):
        own, game = {x.method: x for x in scores if x.game == label}, paper.game(label)
        unequal, decimals = label in found.unequal, _decimals(list(own.values()))
        best = [] if unequal else _best(found.scores, label)
        cells = {name: _cell(x, decimals, x in best, counted, unequal) for name, x in own.items()}
        given = {x: _Cell(rf"\textit{{{_number(y)}}}") for x, y in game.references.items()}
        metric = "" if game.metric == "score" else _text(game.metric)
        heading = _Cell(_text(game.label), metric, "unequal budgets" * unequal)
        rows.append([heading, *(cells.get(x, missing) for x in methods)])
        rows[-1] += [given.get(name, missing) for name in references]
    if len(rows) < len(rows[0]) - 1:
        rows = [list(column) for column in zip(*rows, strict=True)]
        rows[0][0] = _Cell("Method")
    return rows


def _best(scores: Sequence[Score], game: str) -> list[Score]:
    """Return a game's best score and those that cannot be told from it, if seeds suffice."""
    ranked = [x for x in scores if x.game == game]
    methods = {x.method for x in ranked}
    # A score over all games has an interval only if each of the games has enough seeds.
    behind = [x for x in scores if x.method in methods] if game == ALL_GAMES else ranked
    if len(ranked) < 2 or min(score.seeds for score in behind) < FEWEST_SEEDS:
        return []
    floor = ranked[0].iqm if ranked[0].low is None else ranked[0].low
    return [x for x in ranked if (x.iqm if x.high is None else x.high) >= floor]


def _cell(score: Score, decimals: int, bold: bool, counted: bool, unequal: bool) -> _Cell:
    main, interval = _number(score.iqm, decimals), ""
    if score.low is not None and score.high is not None:
        interval = f"[{_number(score.low, decimals)}, {_number(score.high, decimals)}]"
    remarks = [f"{score.seeds} seed{'s' * (score.seeds > 1)}"] * counted
    remarks += [f"{score.diverged} diverged"] * bool(score.diverged)
    remarks += [f"{short(score.steps)} steps"] if unequal and score.steps else []
    return _Cell(rf"\textbf{{{main}}}" if bold else main, interval, ", ".join(remarks))


def _decimals(scores: Sequence[Score]) -> int:
    """Return the decimals for three or four digits, or more if an interval needs them."""
    largest = max(abs(score.iqm) for score in scores) or 1
    least = min(max(2 + (largest >= 10) - math.floor(math.log10(largest)), 0), 6)
    ends = [(x.low, x.high) for x in scores if x.low is not None and x.high is not None]
    apart = (n for n in range(least, least + 3) if all(round(a, n) != round(b, n) for a, b in ends))
    return next(apart, least)


def _number(value: float, decimals: int | None = None) -> str:
    text = f"{value:z.10g}" if decimals is None else f"{value:z.{decimals}f}"
    return f"$-${text[1:]}" if text.startswith("-") else text


def _text(name: str) -> str:
    return plain_latex(one_line(name, LONGEST))


def _tabular(rows: Sequence[Sequence[_Cell]]) -> Iterator[str]:
    """Yield the lines of a table. Intervals stand beside their scores if the columns are few."""
    header, *body = rows
    beside = len(header) - 1 <= _MOST_BESIDE
    yield r"% It needs \usepackage{booktabs}. report.tex has a caption for it."
    yield rf"\begin{{tabular}}{{l{('r@{}l' if beside else 'c') * (len(header) - 1)}}}"
    yield r"\toprule"
    for line in _stacked(header):
        spanning = [rf"\multicolumn{{2}}{{c}}{{{x}}}" for x in line[1:]] if beside else line[1:]
        yield _row([line[0], *spanning])
    for place, row in enumerate(body):
        if not place or row[0].main == ALL_GAMES.capitalize():
            yield r"\midrule"
        elif not beside:
            yield r"\addlinespace[3pt]"
        yield from map(_row, [_side_by_side(row)] if beside else _stacked(row))
    yield from (r"\bottomrule", r"\end{tabular}")


def _stacked(row: Sequence[_Cell]) -> list[list[str]]:
    """Return a row's main line, and those of its lines of small print that are not empty."""
    main, *small = zip(*row, strict=True)
    return [list(main), *(list(map(_small, line)) for line in small if any(line))]


def _side_by_side(row: Sequence[_Cell]) -> list[str]:
    """Return a row on one line, with two columns for each score."""
    small = [_small(" ".join(filter(None, cell[1:])), "~") for cell in row]
    scores = [x for cell, own in zip(row[1:], small[1:], strict=True) for x in (cell.main, own)]
    return [row[0].main + small[0], *scores]


def _small(text: str, before: str = "") -> str:
    return rf"{before}{{\scriptsize {text}}}" if text else ""


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"
