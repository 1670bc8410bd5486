"""Present the rules of Hanabi as an `Env`. The sizes H, K, C and R are defined in `options`."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop import capabilities
from jaxmarl_coop.env import Box, Discrete, Draws, Env, Outcome, select
from jaxmarl_coop.env.records import Records
from jaxmarl_coop.env.unseen import Moved, Unseen
from jaxmarl_coop.errors import UserError, unknown

from . import deck, rules, text, unseen
from . import symmetry as colour_symmetry
from .faces import face_of
from .observations import beliefs, digest, views
from .observations.layout import layout_of
from .options import Options, View
from .records import files as record_files
from .state import State


@dataclasses.dataclass(frozen=True)
class Hanabi(
    Options,
    Env[State],
    capabilities.Symmetric,
    capabilities.Grouped,
    capabilities.PublicPart,
    capabilities.ShowsSecondMove,
    capabilities.HidesLastMove,
    capabilities.PhasedPenalty,
    capabilities.Labelled,
    capabilities.Privileged,
    capabilities.Slotted,
    capabilities.Redraws,
    capabilities.Recorded,
    capabilities.Dealt,
    capabilities.Diagnosed,
):
    """Hanabi is the card game in which each player sees every hand but their own.

    Observation: f32[size] in [0, 1], by default the reference engine's canonical bits (658 for
        two players). A view is `canonical`, `v0`, `minimal`, `seer` or `digest`, then any of
        `+sad`, `+hide_action`, `+grouped`, `+odds` and `+slots`.
    Action: discard a slot, play a slot, hint a colour, hint a rank, and last the no-op of the
        seats off turn. An illegal action is flagged, and discards the mover's oldest card.
    Reward: the change in the score, for every seat. On move `max_len` it is minus the score
        before that move; `team_reward` and the score leave this training aid out.
    Ending: the last life, full stacks, one round after the last draw, or `max_len`. All of them
        terminate the game; nothing truncates it.
    Metrics: `score`, `points` on the stacks, `lives`, and whether the game is `perfect` or `lost`.
    Draws: `hands` int[players, hand_size] and `start_player` at reset; `card` at a step. A card's
        id is `colour * ranks + rank`, and it must still be in the deck.

    Example:
        >>> env = Hanabi(players=3)
        >>> state = env.reset(jax.random.key(0))
        >>> env.observe(state, "v0+sad").shape
        (3, 1013)
    """

    turn_based = True
    scripted_players: ClassVar = {"rule-based": "envs.hanabi.rule_based:RuleBased"}
    share_metrics = ("perfect", "lost")

    @property
    def num_agents(self) -> int:
        return self.players

    @property
    def observation_spec(self) -> Box:
        return self.view_spec()

    @property
    def action_spec(self) -> Discrete:
        return Discrete(self.no_op + 1)

    @property
    def max_steps(self) -> int:
        return self.move_limit or self.longest_game

    @property
    def default_view(self) -> str:
        return self.observation

    def standard(self) -> Self:
        return dataclasses.replace(self, bomb=0, max_len=None)

    def joint_reward(self, outcome: Outcome) -> Array:
        return outcome.reward[0]

    # Playing

    def reset(self, key: Array) -> State:
        dealt = self.players * self.slots
        noise = jax.random.bits(key, (dealt + self.random_start_player,), jnp.uint32)
        first_seat = deck.below(noise[dealt], self.players) if self.random_start_player else None
        return rules.deal(self, deck.draw_distinct(noise[:dealt], self.deck_size), first_seat)

    def reset_with(self, draws: Draws) -> State:
        hands = jnp.asarray(draws["hands"], jnp.int32)
        first_seat = jnp.asarray(draws.get("start_player", 0), jnp.int32)
        deck.check_deal(self, hands, first_seat)
        return rules.deal(self, deck.positions_of(self, hands.ravel()), first_seat)

    def step(self, key: Array, state: State, actions: ArrayLike) -> tuple[State, Outcome]:
        pick = deck.below(jax.random.bits(key, (), jnp.uint32), state.cards_left)
        return self._step(deck.nth_card(self, state.deck, pick), state, actions)

    def step_with(self, draws: Draws, state: State, actions: ArrayLike) -> tuple[State, Outcome]:
        card = face_of(*jnp.divmod(jnp.asarray(draws["card"], jnp.int32), self.ranks))
        return self._step(card, state, actions)

    def _step(self, next_card: Array, state: State, actions: ArrayLike) -> tuple[State, Outcome]:
        over = rules.is_over(self, state)
        move, legal = rules.resolve(self, state, self._movers_action(state, actions))
        after = select(over, state, rules.apply(self, state, move, next_card))
        score = rules.score(self, state)
        gain = rules.score(self, after) - score
        reward = jnp.where(rules.out_of_moves(self, after) & ~over, -score, gain)
        return after, Outcome(
            reward=jnp.full(self.players, reward, jnp.float32),
            terminated=rules.is_over(self, after),
            truncated=jnp.bool_(False),
            team_reward=gain.astype(jnp.float32),
            illegal=self.acting(state) & ~legal,
        )

    def _movers_action(self, state: State, actions: ArrayLike) -> Array:
        actions = jnp.asarray(actions, jnp.int32)
        if actions.shape not in ((), (self.players,)):
            raise UserError(f"actions must have shape {(self.players,)}, not {actions.shape}.")
        return jax.lax.select_n(state.mover, *jnp.broadcast_to(actions, self.players))

    def acting(self, state: State) -> Array:
        return (np.arange(self.players) == state.mover) & ~rules.is_over(self, state)

    def mover(self, state: State) -> Array:
        return state.mover

    def legal_actions(self, state: State) -> Array:
        return jax.vmap(self.seat_legal_actions, (None, 0))(state, np.arange(self.players))

    def seat_legal_actions(self, state: State, seat: ArrayLike) -> Array:
        return rules.legal_actions(self, state, (state.mover == seat) & ~rules.is_over(self, state))

    def metrics(self, state: State) -> dict[str, Array]:
        values = {
            "score": rules.score(self, state),
            "points": rules.points(state),
            "lives": state.lives,
            "perfect": rules.points(state) == self.max_score,
            "lost": state.lives == 0,
        }
        return {name: jnp.asarray(value, jnp.float32) for name, value in values.items()}

    def render(self, state: State) -> str:
        return text.render(self, state)

    # Observing

    def view_spec(self, view: str | None = None) -> Box:
        return Box((views.size(self, self._view(view)),), 0.0, 1.0)

    def observe(self, state: State, view: str | None = None) -> Array:
        seats = np.arange(self.players)
        packed = jax.vmap(lambda seat: self.observe_packed(state, seat, view))(seats)
        return self.unpack(packed, view)

    def observe_packed(self, state: State, seat: ArrayLike, view: str | None = None) -> Array:
        """Return one seat's view as uint32[words]. For `v0`, `unpack` works out the belief."""
        return views.observe_packed(self, state, seat, self._view(view))

    def unpack(self, packed: Array, view: str | None = None) -> Array:
        return views.unpack(self, packed, self._view(view))

    def _view(self, name: str | None, **modifiers: bool) -> View:
        view = View.parse(self.observation if name is None else name)
        return dataclasses.replace(view, **modifiers)  # type: ignore[arg-type]

    # These are the inputs of the off-belief learning paper's code. Its `priv_s` is the `v0` view.

    def observe_public(self, state: State, view: str | None = None) -> Array:
        """Return `observe` without the other hands, which is `publ_s` in the `v0` view."""
        return self.observe(state, view)[:, self.public_start(view) :]

    def own_hand(self, state: State, seat: ArrayLike) -> Array:
        """Return a seat's own cards, one-hot, as f32[H * K]."""
        return beliefs.own_hand(self, state, seat).ravel()

    def belief_input(self, state: State, seat: ArrayLike) -> Array:
        """Return `own_hand` shifted by one slot, for a model that guesses slot by slot."""
        return jnp.pad(beliefs.own_hand(self, state, seat)[:-1], ((1, 0), (0, 0))).ravel()

    def priv_v0(self, state: State, seat: ArrayLike) -> Array:
        """Return f32[H * (K + C + R)], the V0 belief of a seat's hand given the cards it sees."""
        return beliefs.private_v0(self, state, seat, autoregressive=False)

    def priv_ar_v0(self, state: State, seat: ArrayLike) -> Array:
        """Return `priv_v0` with each slot's belief also given the true cards before it."""
        return beliefs.private_v0(self, state, seat, autoregressive=True)

    # Capabilities

    def identity_symmetry(self) -> Array:
        """Return int32[colors]. A symmetry gives the colour that each true colour is shown as."""
        return jnp.arange(self.colors, dtype=jnp.int32)

    def draw_symmetry(self, key: Array) -> Array:
        return deck.draw_distinct(jax.random.bits(key, (self.colors,), jnp.uint32), self.colors)

    def relabel(self, state: State, symmetry: Array) -> State:
        return colour_symmetry.relabel(self, state, symmetry)

    def true_action(self, action: ArrayLike, symmetry: Array) -> Array:
        return colour_symmetry.true_action(self, jnp.asarray(action, jnp.int32), symmetry)

    def feature_groups(self, view: str | None = None) -> capabilities.FeatureGroups:
        grouped = self._view(view, grouped=True)
        rows, row_size = self.colors, layout_of(self, grouped).row_size
        hints = range(self.first_colour_hint, self.first_rank_hint)
        suits = 0
        if grouped.base == "digest":
            suits = self.colors  # Its first rows are the colour hints to the next player.
            grouped, (rows, row_size) = self._view(view), digest.hint_rows(self)
            hints = range(self.first_colour_hint, self.no_op)
        actions = tuple(tuple(hints[row::rows]) for row in range(rows))
        rest = views.size(self, grouped) - rows * row_size
        return capabilities.FeatureGroups(str(grouped), rows, row_size, rest, actions, suits)

    def slot_layout(self, view: str | None = None) -> capabilities.SlotLayout | None:
        slotted = self._view(view, slots=True)
        if slotted.base != "digest" or slotted.hide_action:
            return None
        start = digest.shifts_start(self, slotted)
        return capabilities.SlotLayout(str(slotted), self.players, self.slots, start)

    def public_start(self, view: str | None = None) -> int:
        parsed = self._view(view)
        if parsed.base == "digest":
            raise UserError(
                "the view 'digest' counts private cards, so has no public part. Use 'v0'."
            )
        if parsed.grouped:
            raise UserError(
                f"the view {str(parsed)!r} has private cards in every row, so no public part. "
                f"Use {str(self._view(view, grouped=False, odds=False))!r}."
            )
        return layout_of(self, parsed).span("cards").stop

    def view_with_second_move(self, view: str | None = None) -> str:
        return str(self._view(view, sad=True))

    def show_second_move(self, before: State, after: State, actions: ArrayLike) -> State:
        move, _ = rules.resolve(self, before, self._movers_action(before, actions))
        shown = jnp.where(rules.is_over(self, before), after.second_move, move)
        return after._replace(second_move=shown)

    def view_without_last_move(self, view: str | None = None) -> str:
        return str(self._view(view, hide_action=True))

    def penalty(self, before: State, after: State) -> Array:
        """Return the f32[] score lost with the last life, or 0 on move `max_len`."""
        counts = (before.lives > 0) & ~rules.out_of_moves(self, after)
        return (counts * (rules.points(after) - rules.score(self, after))).astype(jnp.float32)

    def label_shapes(self) -> dict[str, tuple[int, int]]:
        """Label each own card as playable, already played or neither; or else by its id."""
        return {"trinary": (self.slots, 3), "cards": (self.slots, self.max_score)}

    def labels(self, state: State, seat: ArrayLike, kind: str | None = None) -> Array:
        if kind is not None and kind not in self.label_shapes():
            raise unknown("kind of label", kind, self.label_shapes())
        return (beliefs.own_cards if kind == "cards" else beliefs.trinary)(self, state, seat)

    def privileged(self, state: State, seat: ArrayLike) -> Array:
        """Describe the seat's own cards as the digest describes those that it can see."""
        return digest.own_cards(self, state, seat)

    def unseen(self, state: State, seat: ArrayLike) -> Unseen:
        """Return the seat's own hand as card ids, oldest first, with what hints say of it."""
        return unseen.own_hand(self, state, seat)

    def with_unseen(self, state: State, seat: ArrayLike, items: Array) -> State:
        return unseen.with_own_hand(self, state, seat, jnp.asarray(items, jnp.int32))

    def moved_unseen(self, state: State, seat: ArrayLike) -> Moved:
        return unseen.moved_cards(self, state, seat)

    def hides_unseen(self, view: str | None = None) -> bool:
        return self._view(view).base != "seer"

    def without_time_limit(self) -> Self:
        return dataclasses.replace(self, max_len=None)

    def read_records(
        self, paths: Sequence[Path], skip_invalid: bool = False
    ) -> tuple[Records, list[str]]:
        return record_files.read_records(self, paths, skip_invalid)

    def record_files(self, paths: Sequence[Path]) -> list[Path]:
        return record_files.files_of(paths)

    def cards_drawn(self, state: State) -> Array:
        return self.undealt - state.cards_left

    def action_names(self) -> list[str]:
        return text.action_names(self)

    def diagnose(self, state: State, actions: Array) -> dict[str, Array]:
        """Classify a played card by whether hints and public counts fixed its colour and rank."""
        return unseen.known_of_played(self, state, self._movers_action(state, actions))
