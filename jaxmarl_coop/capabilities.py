"""What only some games can do. A game declares a capability by inheriting it; a learner asks
for it with `require`, and so never names a game."""

import abc
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np
from jax import Array
from jax.typing import ArrayLike

from .env import Box
from .env.calibration import Calibration
from .env.records import Records
from .env.unseen import Unseen
from .errors import UserError
from .policy import Policy

C = TypeVar("C")


class Capability(abc.ABC):
    """An optional part of a game's interface."""

    description: ClassVar[str]


class Symmetric(Capability):
    """The rules are the same under a relabelling (other-play, arXiv:2003.02979).

    A symmetry is an int32 array whose meaning is the game's own.
    """

    description = "a symmetry"

    @abc.abstractmethod
    def identity_symmetry(self) -> Array:
        """The symmetry that changes nothing."""

    @abc.abstractmethod
    def draw_symmetry(self, key: Array) -> Array:
        """A uniformly drawn symmetry."""

    @abc.abstractmethod
    def relabel(self, state: Any, symmetry: Array) -> Any:
        """The state as a seat with this symmetry takes it to be, for any method that reads one."""

    @abc.abstractmethod
    def true_action(self, action: ArrayLike, symmetry: Array) -> Array:
        """int32[]: the real game's action for one chosen in the relabelled game."""


@dataclasses.dataclass(frozen=True)
class FeatureGroups:
    """How a view falls into rows that the game's symmetry permutes, and a fixed rest.

    An observation in `view` is `rows` rows of `row_size` entries, then `rest_size` entries.
    """

    view: str
    rows: int
    row_size: int
    rest_size: int
    row_actions: tuple[tuple[int, ...], ...]  # [rows, k], the actions that move with each row


class Grouped(Capability):
    """Observations can be laid out for an equivariant network."""

    description = "a grouping of its features"

    @abc.abstractmethod
    def feature_groups(self, view: str | None = None) -> FeatureGroups:
        """The grouped form of `view`. A view that is grouped already maps to itself."""


class PublicPart(Capability):
    """Part of every observation is common knowledge."""

    description = "a public part of its observations"

    @abc.abstractmethod
    def public_start(self, view: str | None = None) -> int:
        """The entries of a flat observation from this index on are public."""


class ShowsSecondMove(Capability):
    """A second, unplayed move can be shown beside the real one (SAD, arXiv:1912.02288)."""

    description = "a way to show a second, unplayed move"

    @abc.abstractmethod
    def view_with_second_move(self, view: str | None = None) -> str:
        """`view` with the second move added. After a plain `step` it repeats the real one."""

    @abc.abstractmethod
    def show_second_move(self, before: Any, after: Any, actions: ArrayLike) -> Any:
        """The state `after` a step, showing what int[agents] `actions` would have done `before`."""


class HidesLastMove(Capability):
    """The last move can be left out of an observation."""

    description = "a view without the last move"

    @abc.abstractmethod
    def view_without_last_move(self, view: str | None = None) -> str:
        """`view` with the last move blanked."""


class PhasedPenalty(Capability):
    """Part of the reward is a penalty that training may bring in gradually."""

    description = "a penalty to phase in"

    @abc.abstractmethod
    def penalty(self, before: Any, after: Any) -> Array:
        """f32[], at least 0: what the penalty took from every reward of this step."""


class Labelled(Capability):
    """Hidden facts are offered as classes, for auxiliary losses."""

    description = "labels for an auxiliary loss"

    @abc.abstractmethod
    def label_shapes(self) -> dict[str, tuple[int, int]]:
        """(slots, classes) for each kind of label; the first kind is the default."""

    @abc.abstractmethod
    def labels(self, state: Any, seat: ArrayLike, kind: str | None = None) -> Array:
        """int32[slots]: the class of each slot, or -1 where it is empty."""


class GlobalState(Capability):
    """The whole game can be shown to a central critic or a mixer, for training only."""

    description = "a global state"

    @property
    @abc.abstractmethod
    def global_state_spec(self) -> Box:
        """The shape and bounds of `global_state`."""

    @abc.abstractmethod
    def global_state(self, state: Any) -> Array:
        """f32[...], the same for every seat."""

    def global_state_packed(self, state: Any) -> Array:
        """`global_state`, in whatever form is smallest to store."""
        return self.global_state(state)

    def unpack_global_state(self, packed: Array) -> Array:
        """f32[*batch, ...]: the states behind any batch of `global_state_packed` results."""
        return packed


class Redraws(Capability):
    """What a seat cannot see can be guessed, and swapped for the guess (arXiv:2103.04000).

    In a game that is also `Grouped`, the classes lie row by row, as many for each.
    """

    description = "a way to redraw what a seat cannot see"

    @abc.abstractmethod
    def unseen(self, state: Any, seat: ArrayLike) -> Unseen:
        """The items hidden from `seat`, and what the rules tell it about them."""

    @abc.abstractmethod
    def with_unseen(self, state: Any, seat: ArrayLike, items: Array) -> Any:
        """The state with other int32[slots] `items`, which fit. It looks the same to `seat`."""

    def hides_unseen(self, view: str | None = None) -> bool:
        """False for a view that gives the hidden items away."""
        return True

    def without_time_limit(self) -> Self:
        """The game in which redrawn states are played on."""
        return self


class Recorded(Capability):
    """Played games can be read from files."""

    description = "a file format for recorded games"

    @abc.abstractmethod
    def read_records(
        self, paths: Sequence[Path], skip_invalid: bool = False
    ) -> tuple[Records, list[str]]:
        """The games in files or folders, and the fault of each one that was skipped.

        Without `skip_invalid`, a damaged or illegal game is a `UserError` that names its place.
        Where equal games can only be copies, as with a shuffled deck, return `Records.distinct()`.
        """

    def record_files(self, paths: Sequence[Path]) -> list[Path]:
        """Return the files that `read_records` reads for `paths`: by default all, at any depth."""
        inside = (sorted(path.rglob("*")) if path.is_dir() else [path] for path in map(Path, paths))
        return [file for files in inside for file in files if not file.is_dir()]


class Dealt(Capability):
    """All chance after the reset is the order of a deck, which different tables can share."""

    description = "a deck"

    @abc.abstractmethod
    def cards_drawn(self, state: Any) -> Array:
        """int32[]. Steps whose keys depend on this alone draw in one order, whatever is played."""


class Diagnosed(Capability):
    """Moves can be named and sorted into kinds that show a policy's conventions."""

    description = "diagnostics of conventions"

    @abc.abstractmethod
    def action_names(self) -> list[str]:
        """A few characters for each action."""

    @abc.abstractmethod
    def diagnose(self, state: Any, actions: Array) -> dict[str, Array]:
        """bool[] for each kind, by name. A move is of one kind at most."""


class Solved(Capability):
    """The best possible score is known."""

    description = "an exact solver"

    @abc.abstractmethod
    def optimum(self) -> float:
        """The highest expected score of any team. Runs on the host."""


class Graph(Capability):
    """The seats are the nodes of a graph."""

    description = "a graph of its seats"

    @abc.abstractmethod
    def edges(self) -> np.ndarray:
        """int[edges, 2]: pairs of seats, from and to."""


class Calibrated(Capability):
    """The game knows where each seat's observations and good actions lie."""

    description = "a calibration of its seats"

    @abc.abstractmethod
    def calibration(self) -> Calibration:
        """For the default view, and actions that are continuous. Runs on the host."""


class ReadsFiles(Capability):
    """Options may name files, which runs and policies must outlive."""

    description = "options that name files"

    @abc.abstractmethod
    def self_contained(self) -> Self:
        """Return the game as a policy file holds it, with options that name no file."""

    @abc.abstractmethod
    def file_copies(self) -> tuple[dict[str, Path], dict[Path, bytes]]:
        """The options that name files, and all files that it read, by paths within one folder."""


class Confidential(ReadsFiles):
    """Some of what it reads is the user's data, which `self_contained` leaves out.

    The game without that data describes its seats and views, and refuses to be played.
    """

    description = "data that policy files leave out"

    @abc.abstractmethod
    def with_data(self, folder: Path) -> Self | None:
        """Return the whole game, if this one lacks data that `file_copies` put into `folder`."""


class HeldOut(Capability):
    """Scores come from data that training never sees, so no policy may be chosen on them."""

    description = "held-out data"

    @abc.abstractmethod
    def for_selection(self) -> Self:
        """Return the game under the standard rules but on the training data.

        Its own `standard()` stays on that data.
        """


class Itemised(Capability):
    """Each seat keeps accounts that an analyst would read."""

    description = "accounts for each seat"

    @abc.abstractmethod
    def seat_names(self) -> list[str]:
        """One for each seat."""

    @abc.abstractmethod
    def items(self, state: Any) -> dict[str, Array]:
        """f32[agents] by name, of the step that led to `state`."""

    @abc.abstractmethod
    def item_summary(self, totals: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """A report's float[agents] columns, from the items' sums over a mean game."""

    @abc.abstractmethod
    def plotted_items(self) -> tuple[str, ...]:
        """The items to draw over a game."""


class Sketch(NamedTuple):
    """One state, as a board with pieces."""

    caption: str
    walls: np.ndarray  # bool[width, height]
    pieces: list[tuple[int, int, str, str]]  # x, y, "red" or "blue", and a short label


class Sketched(Capability):
    """A state can be drawn, so `watch` makes an animation."""

    description = "a board to draw"

    @abc.abstractmethod
    def sketch(self, state: Any) -> Sketch:
        """Runs on the host."""


class Fixed(NamedTuple):
    """One continuous action for each seat, to be played on every step."""

    actions: np.ndarray  # f32[agents, k]
    columns: dict[str, list[int]]  # what they mean, for each seat


class Searched(Capability):
    """The best fixed actions are a baseline, and the game can search for them."""

    description = "a search for a fixed baseline"

    @abc.abstractmethod
    def search(self, key: Array, rounds: int) -> Fixed:
        """The best that it finds, on the games that training sees. Time grows with `rounds`."""


class Conventional(Capability):
    """Rules and conventions can be told apart, and partners with known conventions exist."""

    description = "hand-made partners"

    @abc.abstractmethod
    def hand_made(self, test: bool = False) -> list[Policy]:
        """The partners of seat 0 to train with, or to test with."""

    @abc.abstractmethod
    def table_partner(self, digits: str) -> Policy:
        """The partner whose convention is written so."""

    @abc.abstractmethod
    def inverted_task(self) -> Self:
        """Other rules, under which the same conventions hold."""

    @abc.abstractmethod
    def with_optimal_mask(self) -> Self:
        """The game in which seat 0 may only take actions that are optimal with some partner."""

    @abc.abstractmethod
    def marginal(self) -> tuple[np.ndarray, np.ndarray]:
        """f32[n, ...] observations of seat 0, and float[n, actions]: the mean best response."""


def require(env: object, capability: type[C], asker: str) -> C:
    """`env` as `capability`, or an error that names both."""
    if not isinstance(env, capability):
        needed = getattr(capability, "description", capability.__name__)
        raise UserError(
            f"{asker} needs a game with {needed} ({capability.__name__}), "
            f"and {type(env).__name__} has none."
        )
    return env
