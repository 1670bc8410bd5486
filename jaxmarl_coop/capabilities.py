"""Optional parts of a game's interface, which a game declares by inheriting them.

A learner asks for a capability with `require`, and so never names a game.
"""

import abc
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from .env import Box
from .env.calibration import Calibration
from .env.records import Records
from .env.unseen import Moved, Unseen
from .errors import UserError
from .policy import Policy

C = TypeVar("C")


class Capability(abc.ABC):
    """A Capability is an optional part of a game's interface."""

    description: ClassVar[str]


class Symmetric(Capability):
    """The rules are the same under a relabelling (other-play, arXiv:2003.02979).

    A symmetry is an int32 array whose meaning is the game's own.
    """

    description = "a symmetry"

    @abc.abstractmethod
    def identity_symmetry(self) -> Array:
        """Return the symmetry that changes nothing."""

    @abc.abstractmethod
    def draw_symmetry(self, key: Array) -> Array:
        """Return a symmetry drawn uniformly at random."""

    @abc.abstractmethod
    def relabel(self, state: Any, symmetry: Array) -> Any:
        """Return the state as a seat with this symmetry sees it. Any method can read the result."""

    @abc.abstractmethod
    def true_action(self, action: ArrayLike, symmetry: Array) -> Array:
        """Return the real game's int32[] action for one that was chosen in the relabelled game."""


@dataclasses.dataclass(frozen=True)
class FeatureGroups:
    """FeatureGroups divide a view into rows that the game's symmetry permutes, and a fixed rest.

    An observation in `view` is `rows` rows of `row_size` entries, then `rest_size` entries.
    """

    view: str
    rows: int
    row_size: int
    rest_size: int
    row_actions: tuple[tuple[int, ...], ...]  # [rows, k], the actions that move with each row
    item_rows: int = 0  # the leading rows among which a belief's classes divide evenly; 0: all


class Grouped(Capability):
    """Observations can be laid out for an equivariant network."""

    description = "a grouping of its features"

    @abc.abstractmethod
    def feature_groups(self, view: str | None = None) -> FeatureGroups:
        """Return the grouped form of `view`. A view that is grouped already maps to itself."""


class SlotLayout(NamedTuple):
    """A SlotLayout says where `view` tells how the items in `hands` rows of `slots` have moved.

    From the entry `start` there is a flag for each slot: since the seat's last turn its item has
    been replaced by that of the next slot, or in a row's last slot by a new one. One more flag says
    that the seat is on turn. Off turn all of them are 0.
    """

    view: str
    hands: int
    slots: int
    start: int


class Slotted(Capability):
    """Items move through slots in a way that everyone sees, so that a memory can follow them."""

    description = "slots that a memory can follow"

    @abc.abstractmethod
    def slot_layout(self, view: str | None = None) -> SlotLayout | None:
        """Return the form of `view` that shows how slots move, if it has one, or is one already."""


class Digested(Capability):
    """What a seat observes can be told in a form from which a network learns sooner."""

    description = "a digest of its observations"

    @abc.abstractmethod
    def digest_view(self) -> str:
        """Return the view that is computed from a seat's own observation and its seat alone."""


class PublicPart(Capability):
    """Part of every observation is common knowledge."""

    description = "a public part of its observations"

    @abc.abstractmethod
    def public_start(self, view: str | None = None) -> int:
        """Return the index from which the entries of a flat observation are public."""


class ShowsSecondMove(Capability):
    """A second, unplayed move can be shown beside the real one (SAD, arXiv:1912.02288)."""

    description = "a way to show a second, unplayed move"

    @abc.abstractmethod
    def view_with_second_move(self, view: str | None = None) -> str:
        """Return `view` with the second move added. After a plain `step` it is the real move."""

    @abc.abstractmethod
    def show_second_move(self, before: Any, after: Any, actions: ArrayLike) -> Any:
        """Return the state `after`, showing what int[agents] `actions` would have done `before`."""


class HidesLastMove(Capability):
    """The last move can be left out of an observation."""

    description = "a view without the last move"

    @abc.abstractmethod
    def view_without_last_move(self, view: str | None = None) -> str:
        """Return the name of a view like `view`, in which the last move is blank."""


class PhasedPenalty(Capability):
    """Part of the reward is a penalty that training may bring in gradually."""

    description = "a penalty to phase in"

    @abc.abstractmethod
    def penalty(self, before: Any, after: Any) -> Array:
        """Return the f32[] amount, at least 0, that the penalty took from this step's rewards."""


class Shaped(Capability):
    """Steps towards the goal earn a shaped reward, which training may add at first and fade out.

    It is no part of any `Outcome` or score. A game cannot have both this and a `PhasedPenalty`.
    """

    description = "a shaped reward"

    @abc.abstractmethod
    def shaped_reward(self, before: Any, after: Any) -> Array:
        """Return the f32[agents] that each agent earned on this step. A team's is their sum."""


class Labelled(Capability):
    """Hidden facts are offered as classes, for auxiliary losses."""

    description = "labels for an auxiliary loss"

    @abc.abstractmethod
    def label_shapes(self) -> dict[str, tuple[int, int]]:
        """Return (slots, classes) for each kind of label. The first kind is the default."""

    @abc.abstractmethod
    def labels(self, state: Any, seat: ArrayLike, kind: str | None = None) -> Array:
        """Return the class of each slot as int32[slots], with -1 where a slot is empty."""


class Privileged(Capability):
    """What a seat cannot see can be shown to its value, for training only."""

    description = "privileged features"

    @abc.abstractmethod
    def privileged(self, state: Any, seat: ArrayLike) -> Array:
        """Return bool[features]: facts that are hidden from `seat`, and that bear on its return."""


class GlobalState(Capability):
    """The whole game can be shown to a central critic or a mixer, for training only."""

    description = "a global state"

    @property
    @abc.abstractmethod
    def global_state_spec(self) -> Box:
        """The shape and bounds of `global_state`."""

    @abc.abstractmethod
    def global_state(self, state: Any) -> Array:
        """Return the whole game's features as f32[...], which are the same for every seat."""

    def global_state_packed(self, state: Any) -> Array:
        """Return `global_state` in whatever form is smallest to store."""
        return self.global_state(state)

    def unpack_global_state(self, packed: Array) -> Array:
        """Return the f32[*batch, ...] states behind any batch of `global_state_packed` results."""
        return packed


class Redraws(Capability):
    """What a seat cannot see can be guessed, and swapped for the guess (arXiv:2103.04000).

    In a game that is also `Grouped`, the classes lie row by row, as many for each.
    """

    description = "a way to redraw what a seat cannot see"

    @abc.abstractmethod
    def unseen(self, state: Any, seat: ArrayLike) -> Unseen:
        """Return the items that are hidden from `seat`, and what the rules tell it about them."""

    @abc.abstractmethod
    def with_unseen(self, state: Any, seat: ArrayLike, items: Array) -> Any:
        """Return the state with other possible int32[slots] `items`. `seat` sees no change."""

    def moved_unseen(self, state: Any, seat: ArrayLike) -> Moved:
        """Return what the step before `state` did with the seat's items. By default they stay."""
        slots = len(self.unseen(state, seat).items)
        return Moved(jnp.arange(slots), jnp.full(slots, -1))

    def hides_unseen(self, view: str | None = None) -> bool:
        """Return whether `view` keeps the hidden items hidden."""
        return True

    def without_time_limit(self) -> Self:
        """Return the game without a limit on its steps, for playing on from redrawn states."""
        return self


class Recorded(Capability):
    """Played games can be read from files."""

    description = "a file format for recorded games"

    @abc.abstractmethod
    def read_records(
        self, paths: Sequence[Path], skip_invalid: bool = False
    ) -> tuple[Records, list[str]]:
        """Return the games in files or folders, and the fault of each one that was skipped.

        Without `skip_invalid`, a damaged or illegal game is a `UserError` that names its place.
        Where equal games can only be copies, as with a shuffled deck, return `Records.distinct()`.
        """

    def record_files(self, paths: Sequence[Path]) -> list[Path]:
        """Return the files that `read_records` reads for `paths`: by default all, at any depth."""
        inside = (sorted(path.rglob("*")) if path.is_dir() else [path] for path in map(Path, paths))
        return [file for files in inside for file in files if not file.is_dir()]


class Dealt(Capability):
    """All chance after the reset is the order of a deck, which different teams can share."""

    description = "a deck"

    @abc.abstractmethod
    def cards_drawn(self, state: Any) -> Array:
        """Return the int32[] number of cards drawn. Step keys made from it fix the deck's order."""


class Diagnosed(Capability):
    """Moves can be named and sorted into kinds that show a policy's conventions."""

    description = "diagnostics of conventions"

    @abc.abstractmethod
    def action_names(self) -> list[str]:
        """Return a name of a few characters for each action."""

    @abc.abstractmethod
    def diagnose(self, state: Any, actions: Array) -> dict[str, Array]:
        """Return for each named kind a bool[] that says if the move is of it. At most one is."""


class Solved(Capability):
    """The best possible score is known."""

    description = "an exact solver"

    @abc.abstractmethod
    def optimum(self) -> float:
        """Return the highest expected score of any team. It runs on the host."""


class Graph(Capability):
    """The seats are the nodes of a graph."""

    description = "a graph of its seats"

    @abc.abstractmethod
    def edges(self) -> np.ndarray:
        """Return the edges as int[edges, 2], each a pair of seats: from and to."""


class Calibrated(Capability):
    """The game knows where each seat's observations and good actions lie."""

    description = "a calibration of its seats"

    @abc.abstractmethod
    def calibration(self) -> Calibration:
        """Return the ranges of the default view and of continuous actions. It runs on the host."""


class ReadsFiles(Capability):
    """The game's options may name files, which runs and policies must not depend on later."""

    description = "options that name files"

    @abc.abstractmethod
    def self_contained(self) -> Self:
        """Return the game as a policy file holds it, with options that name no file."""

    @abc.abstractmethod
    def file_copies(self) -> tuple[dict[str, Path], dict[Path, bytes]]:
        """Return the options that name files, and every file's content, by relative path."""

    def with_data(self, folder: Path) -> Self | None:
        """Return the game with the private data that `self_contained` left out, if `folder` has it.

        Without that data, a game describes its seats and views but refuses to be played.
        """
        return None


class HeldOut(Capability):
    """Scores come from data that training never sees, so no policy may be chosen on them."""

    description = "held-out data"

    @abc.abstractmethod
    def for_selection(self) -> Self:
        """Return the game under the standard rules but on the training data.

        Its own `standard()` stays on that data.
        """

    def independent_games(self) -> tuple[float, float] | None:
        """Return how many independent games its data is worth, and their degrees of freedom.

        It is None if games share no data, so that every further game makes a score more certain.
        """
        return None


class Itemised(Capability):
    """Each seat keeps accounts, such as its stock and profit, which `eval` reports."""

    description = "accounts for each seat"

    @abc.abstractmethod
    def seat_names(self) -> list[str]:
        """Return a name for each seat."""

    @abc.abstractmethod
    def items(self, state: Any) -> dict[str, Array]:
        """Return each named item of the step that led to `state`, as f32[agents]."""

    @abc.abstractmethod
    def item_summary(self, totals: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Return a report's float[agents] columns, given the items' mean sums over a game."""

    @abc.abstractmethod
    def plotted_items(self) -> tuple[str, ...]:
        """Return the names of the items to plot over a game."""


class Sketch(NamedTuple):
    """A Sketch describes one state as a board with pieces."""

    caption: str
    walls: np.ndarray  # bool[width, height]
    pieces: list[tuple[int, int, str, str]]  # x, y, "red" or "blue", and a short label


class Sketched(Capability):
    """A state can be drawn, so `watch` makes an animation."""

    description = "a board to draw"

    @abc.abstractmethod
    def sketch(self, state: Any) -> Sketch:
        """Return the board and the pieces of `state`. It runs on the host."""


class Drawn(Capability):
    """The game has a renderer of its own, from which `watch` makes an animation."""

    description = "a renderer"

    @abc.abstractmethod
    def frames(self, states: Sequence[Any]) -> Iterator[np.ndarray]:
        """Yield a uint8[height, width, 3 or 4] picture of each state. It runs on the host."""


class Fixed(NamedTuple):
    """Fixed holds one continuous action for each seat, to be played on every step."""

    actions: np.ndarray  # f32[agents, k]
    columns: dict[str, list[int]]  # what they mean, for each seat


class Searched(Capability):
    """The best fixed actions are a baseline, and the game can search for them."""

    description = "a search for a fixed baseline"

    @abc.abstractmethod
    def search(self, key: Array, rounds: int) -> Fixed:
        """Return the best actions that `rounds` rounds of search find on the training games."""


class Conventional(Capability):
    """Rules and conventions can be told apart, and partners with known conventions exist."""

    description = "hand-made partners"

    @abc.abstractmethod
    def hand_made(self, test: bool = False) -> list[Policy]:
        """Return the partners with which seat 0 trains, or with `test` those that test it."""

    @abc.abstractmethod
    def table_partner(self, digits: str) -> Policy:
        """Return the partner that follows a lookup table, whose entries are `digits`."""

    @abc.abstractmethod
    def inverted_task(self) -> Self:
        """Return the game with other rules, under which the same conventions hold."""

    @abc.abstractmethod
    def with_optimal_mask(self) -> Self:
        """Return the game in which seat 0 may take only actions that suit some partner best."""

    @abc.abstractmethod
    def marginal(self) -> tuple[np.ndarray, np.ndarray]:
        """Return f32[n, ...] observations of seat 0, and float[n, actions] mean best responses."""


def require(env: object, capability: type[C], asker: str) -> C:
    """Return `env` as a `capability`, or raise an error that says that `asker` needs one."""
    if not isinstance(env, capability):
        needed = getattr(capability, "description", capability.__name__)
        raise UserError(
            f"{asker} needs a game with {needed} ({capability.__name__}), "
            f"and {type(env).__name__} has none."
        )
    return env
