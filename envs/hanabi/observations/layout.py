"""Say where each feature lies in an observation. This is plain NumPy, settled before tracing."""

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


class Layout:
    """A layout places a view's features in two orders, the flat and the grouped.

    The flat order is the reference engine's. The grouped order has one row of `row_size` entries
    for each colour, with that colour's part of the `coloured` features, and then the `plain` ones.
    """

    def __init__(self, game: Options, view: View) -> None:
        self.colors = game.colors
        self.features: list[Feature] = []
        self.flat: dict[str, np.ndarray] = {}  # int[items, colors or 1, width], every bit's index
        self.size = 0
        for record in _records(game, view):
            self._append(record)
        self.coloured = [feature for feature in self.features if feature.coloured]
        self.plain = [feature for feature in self.features if not feature.coloured]
        self.row_size = sum(feature.items * feature.width for feature in self.coloured)
        self.rest_size = self.size - self.colors * self.row_size
        rows = [self.flat[f.name][:, c].ravel() for c in range(self.colors) for f in self.coloured]
        # These int[size] indices put a flat observation into the grouped order.
        self.grouping = np.concatenate(rows + [self.flat[f.name].ravel() for f in self.plain])

    def span(self, name: str) -> slice:
        """Return the slice from a feature's first bit to its last, in the flat order."""
        return slice(int(self.flat[name].min()), int(self.flat[name].max()) + 1)

    def row_span(self, name: str) -> slice:
        """Return the slice that a coloured feature takes in each row of the grouped order."""
        inside = np.flatnonzero(np.isin(self.grouping[: self.row_size], self.flat[name]))
        return slice(int(inside[0]), int(inside[-1]) + 1)

    def _append(self, record: list[Feature]) -> None:
        sizes = [f.width * (self.colors if f.coloured else 1) for f in record]
        indices = self.size + np.arange(record[0].items * sum(sizes)).reshape(record[0].items, -1)
        for feature, part in zip(record, np.split(indices, np.cumsum(sizes)[:-1], 1), strict=True):
            if part.size:
                self.features.append(feature)
                self.flat[feature.name] = part.reshape(feature.items, -1, feature.width)
        self.size += indices.size


layout_of = functools.cache(Layout)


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
