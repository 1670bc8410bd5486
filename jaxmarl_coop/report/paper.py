"""Reading a paper's file, which labels methods and games and gives the games' reference scores."""

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any

from .._display.tables import one_line
from .._io.yaml_file import as_yaml, read_yaml
from ..errors import UserError, unknown
from ..settings import read_setting, setting, user_path
from .runs import Grouped

ALL_GAMES = "all games"
LONGEST = 80  # characters of a label. A longer name is shown without its middle.
MOST_REFERENCES = 10  # names over all games: figures have no more ways to draw their lines.
_GUIDE = """\
# Edit this file, and give it to `jaxmarl-coop report` as paper=FILE. Keep the names on the left.
# Figures and tables follow its order. Methods on different games are one if they have one label.
# A game's `low` and `high` count as 0 and 1 over all games, and `references` are scores to show
# beside yours, as in {Published: 24.1}.
"""


@dataclasses.dataclass(frozen=True)
class _Number:
    score: float = setting(0.0, "A reference score", low=-1e15, high=1e15)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Game:
    """A Game holds what a paper says about one game."""

    label: str
    metric: str = "score"
    low: float | None = None
    high: float | None = None
    references: dict[str, float] = dataclasses.field(default_factory=dict)

    def normalised(self, scores: Any) -> Any:
        """Return scores on the scale on which `low` is 0 and `high` is 1."""
        assert self.low is not None and self.high is not None
        return (scores - self.low) / (self.high - self.low)


@dataclasses.dataclass(frozen=True)
class Paper:
    """A Paper holds a report's runs under their labels, in the order in which they are shown."""

    grouped: Grouped
    methods: list[str]
    games: dict[str, Game]
    text: str  # a file that says all this, for the user to edit

    def game(self, label: str) -> Game:
        """Return the game with this label, which may be that of all games together."""
        return self.games.get(label) or Game(
            label=ALL_GAMES.capitalize(), metric="normalised score"
        )

    @property
    def references(self) -> list[str]:
        """Return the names of all games' reference scores."""
        return list(dict.fromkeys(x for game in self.games.values() for x in game.references))

    @property
    def notes(self) -> list[str]:
        """Return a note on each metric that is compared in place of a score."""
        notes = []
        for metric in sorted({game.metric for game in self.games.values()} - {"score"}):
            games = [game.label for game in self.games.values() if game.metric == metric]
            where = "every game" if len(games) == len(self.games) > 1 else ", ".join(games)
            notes.append(f"On {where}, the metric {metric} stands in for the score.")
        return notes


def read_paper(file: str | None, grouped: Grouped, metric: str = "score") -> Paper:
    """Return the runs as `file` labels them. What it leaves out keeps its name, and comes last.

    `metric` is for the games to which the file gives none.
    """
    content = read_yaml(user_path(file), 4, "a paper's file") if file else {}
    if file and not content:
        raise UserError(f"{file} is empty. Begin with the paper.yaml that a report writes.")
    try:
        parts = _keys(content, "the file", ("methods", "games"))
        labels = _labels(_mapping(parts.get("methods"), "methods"), grouped)
        games = _games(_mapping(parts.get("games"), "games"), grouped, metric)
        _refuse_shared({name: game.label for name, game in games.items()}, "games")
        for name, methods in grouped.items():
            _refuse_shared({method: labels[method] for method in methods}, f"methods on {name}")
    except UserError as error:
        raise UserError(f"{file}: {error}") from None
    labelled = {
        game.label: {
            labels[method]: [run.scored_by(game.metric) for run in runs]
            for method, runs in grouped[name].items()
        }
        for name, game in games.items()
    }
    order, by_label = list(dict.fromkeys(labels.values())), {x.label: x for x in games.values()}
    return Paper(labelled, order, by_label, _as_text(labels, games))


def _labels(entries: Mapping[str, Any], grouped: Grouped) -> dict[str, str]:
    """Return the label of every method, by its name."""
    methods = [(method, runs) for own in grouped.values() for method, runs in own.items()]
    names = {run.name: method for method, runs in methods for run in runs}
    named = _by_name(entries, names | {method: method for method, _ in methods}, "method")
    labels = {method: _label(label, method) for method, label in named.items()}
    return labels | {method: method for method, _ in methods if method not in labels}


def _games(entries: Mapping[str, Any], grouped: Grouped, metric: str) -> dict[str, Game]:
    """Return what is said about every game, by its name."""
    names = {x.name: game for game, own in grouped.items() for runs in own.values() for x in runs}
    named = _by_name(entries, names | {game: game for game in grouped}, "game")
    games = {name: _game(name, named.get(name), metric) for name in {**named, **grouped}}
    if len({name for game in games.values() for name in game.references}) > MOST_REFERENCES:
        raise UserError(f"the references of all games may have at most {MOST_REFERENCES} names.")
    return games


def _game(name: str, entry: Any, metric: str) -> Game:
    entry = {"label": entry} if isinstance(entry, str) else entry
    values = _keys(entry, name, [field.name for field in dataclasses.fields(Game)])
    label, references = _label(values.pop("label", None), name), {}
    for who, score in _mapping(values.pop("references", None), f"references of {name}").items():
        references[_label(who, "a reference")] = _number(score, f"{who} on {name}")
    ends = {x: _number(values.pop(x), f"{x} of {name}") for x in ("low", "high") if x in values}
    if ends and not ends.get("low", float("inf")) < ends.get("high", -float("inf")):
        raise UserError(f"{name} needs both a low and a high, and the high must be the greater.")
    if label.lower() == ALL_GAMES:
        raise UserError(f"{name} cannot be labelled {label!r}, which stands for all together.")
    if metric != "score" and "metric" not in values and (ends or references):
        raise UserError(
            f"the numbers of {name} are scores. If they are of {metric}, add 'metric: {metric}'."
        )
    metric = read_setting(Game, "metric", values.get("metric", metric))
    return Game(label=label, metric=metric, references=references, **ends)


def _by_name(entries: Mapping[str, Any], names: Mapping[str, str], kind: str) -> dict[str, Any]:
    """Return the entries under the report's own names. The name of a run stands for its `kind`."""
    found: dict[str, Any] = {}
    names = {one_line(key): name for key, name in names.items()} | dict(names)
    for key, entry in entries.items():
        if key not in names:
            raise unknown(kind, key, dict.fromkeys(names.values()))
        if found.setdefault(names[key], entry) != entry:
            raise UserError(f"the {kind} {names[key]!r} has two entries. One of them is {key!r}.")
    return found


def _refuse_shared(labels: Mapping[str, str], what: str) -> None:
    first: dict[str, str] = {}
    for name, label in labels.items():
        if first.setdefault(label, name) != name:
            raise UserError(
                f"{first[label]!r} and {name!r} are different {what}, so they cannot share the "
                f"label {label!r}."
            )


def _mapping(value: Any, what: str) -> dict[str, Any]:
    if not isinstance(value, dict | None):
        raise UserError(f"{what} must hold lines of the form 'name: value'.")
    return value or {}


def _keys(value: Any, what: str, known: Collection[str]) -> dict[str, Any]:
    """Return those of the `known` keys that have a value, in whatever case they are written."""
    found = {}
    for key, entry in _mapping(value, what).items():
        if key.lower() not in known:
            raise UserError(f"in {what}, {unknown('key', key, known)}")
        if key.lower() in found:
            raise UserError(f"in {what}, {key!r} is set twice.")
        found[key.lower()] = entry
    return {key: entry for key, entry in found.items() if entry not in (None, "null", "~")}


def _label(value: Any, name: str) -> str:
    if not isinstance(value, str | None):
        raise UserError(f"the label of {name} must be text. Put it in quotes.")
    if value == name or not (label := one_line(value or "")):
        return name
    if len(label) > LONGEST:
        raise UserError(f"the label of {name} is longer than {LONGEST} characters.")
    return label


def _number(value: Any, what: str) -> float:
    try:
        return read_setting(_Number, "score", value)
    except UserError as error:
        raise UserError(f"{what}: the {error}") from None


def _as_text(labels: Mapping[str, str], games: Mapping[str, Game]) -> str:
    entries = {name: dataclasses.asdict(game) for name, game in games.items()}
    for entry in entries.values():
        # A blank, unlike "score", leaves the choice to the next command's metric=.
        entry["metric"] = None if entry["metric"] == "score" else entry["metric"]
    return _GUIDE + as_yaml({"methods": dict(labels), "games": entries})
