"""Say where each feature lies in an observation. This is plain NumPy, settled before tracing."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from ..options import Options, View


class Feature(NamedTuple):
    """A feature has `items` items of `width` bits, or of `width` bits a colour if `coloured`."""

    name: str
    items: int
    width: int
    coloured: bool = False


@dataclasses.dataclass(frozen=True, eq=False)
class Layout:
    """A layout places a view's features in two orders, the flat and the grouped.

    The flat order is the reference engine's. The grouped order has one row for each colour, with
    that colour's part of every coloured feature, and then the other features.
    """

    colors: int
    features: tuple[Feature, ...]
    flat: dict[str, np.ndarray]  # int[items, colors or 1, width], the index of every bit

    @functools.cached_property
    def coloured(self) -> tuple[Feature, ...]:
        """Return the features that make up each colour's row."""
        return tuple(feature for feature in self.features if feature.coloured)

    @functools.cached_property
    def plain(self) -> tuple[Feature, ...]:
        """Return the features that follow the rows."""
        return tuple(feature for feature in self.features if not feature.coloured)

    @property
    def row_size(self) -> int:
        """Return the number of entries in each colour's row."""
        return sum(feature.items * feature.width for feature in self.coloured)

    @property
    def rest_size(self) -> int:
        """Return the number of entries that belong to no colour."""
        return sum(feature.items * feature.width for feature in self.plain)

    @property
    def size(self) -> int:
        """Return the length of an observation, which is the same in both orders."""
        return self.colors * self.row_size + self.rest_size

    @functools.cached_property
    def grouping(self) -> np.ndarray:
        """Return the int[size] indices that put a flat observation into the grouped order."""
        rows = [self.flat[f.name][:, c].ravel() for c in range(self.colors) for f in self.coloured]
        return np.concatenate(rows + [self.flat[f.name].ravel() for f in self.plain])

    def span(self, name: str) -> slice:
        """Return the slice from a feature's first bit to its last, in the flat order."""
        return slice(int(self.flat[name].min()), int(self.flat[name].max()) + 1)

    def row_span(self, name: str) -> slice:
        """Return the slice that a coloured feature takes in each row of the grouped order."""
        inside = np.flatnonzero(np.isin(self.grouping[: self.row_size], self.flat[name]))
        return slice(int(inside[0]), int(inside[-1]) + 1)


@functools.cache
def layout_of(game: Options, view: View) -> Layout:
    """Return the layout of `view`."""
    features: list[Feature] = []
    flat, start = {}, 0
    for record in _records(game, view):
        sizes = [f.width * (game.colors if f.coloured else 1) for f in record]
        indices = start + np.arange(record[0].items * sum(sizes)).reshape(record[0].items, -1)
        for feature, part in zip(record, np.split(indices, np.cumsum(sizes)[:-1], 1), strict=True):
            if part.size:
                features.append(feature)
                flat[feature.name] = part.reshape(feature.items, -1, feature.width)
        start += indices.size
    return Layout(game.colors, tuple(features), flat)


def _records(game: Options, view: View) -> list[list[Feature]]:
    """List the features in the flat order. Those in one inner list have interleaved items."""
    held = game.players * game.slots
    board = [
        Feature("short_hands", 1, game.players),
        Feature("deck", 1, game.undealt),
        Feature("stacks", 1, game.ranks, coloured=True),
        Feature("tokens", 1, game.max_information_tokens),
        Feature("lives", 1, game.max_life_tokens),
        Feature("pile", 1, game.suit_size, coloured=True),
    ]
    knowledge = [
        Feature("possible", held, game.ranks, coloured=True),
        Feature("hinted_colour", held, 1, coloured=True),
        Feature("hinted_rank", held, game.ranks),
    ]
    cards = [Feature("cards", held - game.slots, game.ranks, coloured=True)]
    records = [cards, board, _move(game, "last")]
    if view.base != "minimal":
        records.append(knowledge)
    if view.sad:
        records.append(_move(game, "second"))
    return records


def _move(game: Options, which: str) -> list[Feature]:
    return [
        Feature(f"{which}_actor", 1, game.players),
        Feature(f"{which}_kind", 1, 4),
        Feature(f"{which}_target", 1, game.players),
        Feature(f"{which}_colour", 1, 1, coloured=True),
        Feature(f"{which}_rank", 1, game.ranks),
        Feature(f"{which}_touched", 1, game.slots),
        Feature(f"{which}_slot", 1, game.slots),
        Feature(f"{which}_card", 1, game.ranks, coloured=True),
        Feature(f"{which}_result", 1, 2),
    ]
