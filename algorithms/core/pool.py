"""A pool of frozen partners. Game j is played with partner j modulo their number.

So each partner runs on its own games alone. Partners of one structure are stacked and run as one,
and the program does not grow with their number.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_coop.env import Discrete, Env, select
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.evaluation import (
    Evaluation,
    check_seating,
    games_at_once,
    joined,
    play_batches,
    summarize,
)
from jaxmarl_coop.evaluation.players import players
from jaxmarl_coop.policy import Policy, as_pytree, for_mover, from_pytree

from .frozen import check_unchanged
from .partners import step_game
from .partners_config import PartnersConfig
from .spec import LearnerSpec, Partners, Stored
from .transitions import Actors, StepResult

_LEAST_BATCH = 8


class Group(NamedTuple):
    """A group stacks the partners that have one structure."""

    policies: Any  # [partners, ...]
    memory: Any  # [partners, their games, their seats, ...]


class Pool(Partners):
    """A pool holds frozen partners. The partner of a game plays every seat but the learner's.

    Args:
        partners: trained or scripted policies, with any networks and views.
        seats: those from which the learner's is drawn for each game. With none, it only watches.
        setting: the key that names the partners, for messages.
        reload: returns the partners as they are now, if they are to be refreshed.
    """

    def __init__(
        self,
        partners: Sequence[Policy],
        seats: Sequence[int],
        setting: str = "partners",
        reload: Callable[[], Sequence[Policy]] | None = None,
    ) -> None:
        if not partners:
            raise UserError("a pool needs at least one partner.")
        self.partners, self.seats = list(partners), tuple(seats)
        self.seats_learner, self.refreshes = bool(seats), reload is not None
        self._setting, self._reload = setting, reload
        members: dict[Any, list[int]] = {}
        for number, partner in enumerate(partners):
            members.setdefault(_structure(partner), []).append(number)
        self._members = list(members.values())

    def init(self, spec: LearnerSpec[Any]) -> list[Group]:
        if spec.games < len(self.partners):
            least = len(self.partners) * spec.axis.size
            raise UserError(
                f"games={spec.config.games} cannot seat {len(self.partners)} partners on each "
                f"device. It must be at least {least}."
            )
        groups = []
        for (members, policies), games in zip(self.groups(), self._games(spec), strict=True):
            rows = (games.shape[1], spec.env.num_agents - self.seats_learner)
            blank = jax.vmap(functools.partial(_blank, rows), axis_size=len(members))
            groups.append(Group(policies, blank(policies)))
        return groups

    def groups(self) -> list[tuple[list[int], Any]]:
        """Return the numbers of the partners of each structure, and those partners stacked."""
        return [(own, _stack([self.partners[number] for number in own])) for own in self._members]

    def score(self, env: Env[Any], policy: Policy, key: Array, games: int) -> Evaluation:
        return self.score_each(env, lambda _: policy, key, games)

    def score_each(
        self, env: Env[Any], policy_for: Callable[[int], Policy], key: Array, games: int
    ) -> Evaluation:
        """Score `policy_for(i)` beside each partner i, with equal games for each seating."""
        batches: list[Any] = []
        seatings = [
            [policy_for(number) if place == seat else partner for place in range(env.num_agents)]
            for number, partner in enumerate(self.partners)
            for seat in self.seats
        ]
        # A batch is always played whole, so many seatings get smaller ones.
        each, size = -(-games // len(seatings)), max(games_at_once() // len(seatings), _LEAST_BATCH)
        for number, seating in enumerate(seatings):
            batches += play_batches(env, seating, jax.random.fold_in(key, number), each, batch=size)
        return summarize(joined(batches))

    def check_resumed(self, stored: Stored) -> None:
        if not self.refreshes:
            groups = [Group(policies, None) for _, policies in self.groups()]
            check_unchanged(self._setting, groups, stored("actors/partners"))

    def refresh(self, partners: list[Group]) -> list[Group]:
        newer = list(self._reload()) if self._reload else self.partners
        # A policy is scored beside the partners that it trains with.
        groups, self.partners = self.with_partners(partners, newer), newer
        return groups

    def with_partners(self, groups: list[Group], partners: Sequence[Policy]) -> list[Group]:
        """Return `groups`, with any leading axes, holding newer weights of the same partners."""
        if list(map(_structure, partners)) != list(map(_structure, self.partners)):
            raise UserError("refreshed partners must keep their order, networks, views and games.")
        renewed = []
        for group, members in zip(groups, self._members, strict=True):
            new = _stack([partners[number] for number in members])
            new = jax.tree.map(lambda x, old: jnp.broadcast_to(x, old.shape), new, group.policies)
            renewed.append(group._replace(policies=new))
        return renewed

    def start(self, spec: LearnerSpec[Any], partners: Any, key: Array) -> tuple[Any, Array | None]:
        game_key, seat_key = jax.random.split(key)
        seat = jax.random.choice(seat_key, np.array(self.seats, np.int32)) if self.seats else None
        return spec.env.reset(game_key), seat

    def move(
        self, spec: LearnerSpec[Any], keys: Array, actors: Actors, actions: Array, greedy: Array
    ) -> tuple[Actors, StepResult]:
        """Make one step, or all up to the learner's next turn if it runs on its own turns alone."""
        env, step = spec.env, jax.vmap(functools.partial(step_game, spec))
        ask_key, step_key = jax.random.split(keys[0])
        ask_keys = jax.random.split(ask_key, (spec.moves_per_turn, len(self._members)))
        step_keys = jax.random.split(step_key, (spec.moves_per_turn, spec.games))
        first, seat = actors.observation.first[:, 0], actors.seating
        groups = [
            group._replace(memory=select(first[games], _like_new(group, games), group.memory))
            for group, games in zip(actors.partners, self._games(spec), strict=True)
        ]
        if spec.moves_per_turn == 1:
            groups, theirs = self._ask(spec, ask_keys[0], groups, actors.game, seat)
            if self.seats_learner:
                theirs = select(jnp.arange(env.num_agents) == seat[:, None], actions, theirs)
            return actors._replace(partners=groups), step(step_keys[0], actors.game, theirs)

        # A learner who is not the first to move lets its first step pass.
        going = jax.vmap(env.mover)(actors.game) == seat
        groups, _ = self._ask(spec, ask_keys[0], groups, actors.game, seat, going, watch=True)
        result = step(step_keys[0], actors.game, actions)
        nothing = jax.tree.map(jnp.zeros_like, result)._replace(game=actors.game)
        result = select(going, result, nothing)
        for turn in range(1, spec.moves_per_turn):
            game = result.game
            going = ~(result.terminated | result.truncated) & (jax.vmap(env.mover)(game) != seat)
            groups, theirs = self._ask(spec, ask_keys[turn], groups, game, seat, going)
            later = step(step_keys[turn], game, theirs)
            reward, penalty = result.reward + later.reward, result.penalty + later.penalty
            result = select(going, later._replace(reward=reward, penalty=penalty), result)
        return actors._replace(partners=groups), result

    def _games(self, spec: LearnerSpec[Any]) -> list[np.ndarray]:
        """Return int[partners, their games] for each group. One with a game fewer repeats one."""
        size = len(self.partners)
        games = np.arange(-(-spec.games // size) * size).reshape(-1, size).T
        games = np.where(games < spec.games, games, games[:, :1])
        return [games[members] for members in self._members]

    def _ask(
        self,
        spec: LearnerSpec[Any],
        keys: Array,
        groups: list[Group],
        games: Any,
        seat: Array | None,
        going: Array | None = None,
        watch: bool = False,
    ) -> tuple[list[Group], Any]:
        """Return the partners' [games, seats, ...] actions, and move their memory where `going`.

        With `watch` they only see a move of the learner's, and no action is wanted.
        """
        asked, answers, owned = [], [], self._games(spec)
        for key, group, members, own in zip(keys, groups, self._members, owned, strict=True):
            rests = self.partners[members[0]].rests
            if watch and rests:
                asked.append(group)
                continue
            act = jax.vmap(jax.vmap(functools.partial(_act, spec.env, rests), (None, 0, 0)))
            game, learner = jax.tree.map(lambda x, own=own: x[own], (games, seat))
            given = jax.random.split(key, own.shape), game, learner
            memory, actions = act(group.policies, group.memory, given)
            memory = memory if going is None else select(going[own], memory, group.memory)
            asked.append(group._replace(memory=memory))
            answers.append(actions.reshape(own.size, *actions.shape[2:]))
        if watch:
            return asked, None
        _, places = np.unique(np.concatenate(owned, axis=None), return_index=True)
        return asked, jnp.concatenate(answers)[places]


def seated_pool(
    env: Env[Any], find: Callable[[], Sequence[Policy]], seat: int | None, refresh: bool
) -> Pool:
    """Return a pool of the partners that `find` gives, beside a learner in `seat` or in any."""
    if env.num_agents < 2:
        raise UserError(f"a learner with partners needs a game with a partner's seat, not {env}.")
    if seat is not None and seat >= env.num_agents:
        raise UserError(f"seat must be from 0 to {env.num_agents - 1}, not {seat}.")
    for partner in (partners := list(find())):
        check_seating(env, [partner])
    seats = range(env.num_agents) if seat is None else [seat]
    return Pool(partners, seats, reload=find if refresh else None)


def named_pool(env: Env[Any], config: PartnersConfig, given: Sequence[Policy] | None) -> Pool:
    """Return the seated pool of the partners that are `given`, or else that `config` names."""

    def find() -> Sequence[Policy]:
        return players(config.partners, env) if given is None else given

    return seated_pool(env, find, config.seat, config.refresh)


def _act(
    env: Env[Any], rests: bool, partner: Any, memory: Any, given: tuple[Array, Any, Array | None]
) -> tuple[Any, Array]:
    """Run one game's partner, and return the memory of its seats and an action for every seat."""
    policy, (key, game, learner), agents = from_pytree(partner), given, env.num_agents
    seats = jnp.arange(agents) if learner is None else (learner + jnp.arange(1, agents)) % agents

    def act(key: Array, memory: Any, seat: Array) -> tuple[Any, Array]:
        obs = env.unpack(env.observe_packed(game, seat, policy.view), policy.view)
        discrete = isinstance(env.action_spec, Discrete)
        legal = env.seat_legal_actions(game, seat) if discrete else jnp.ones(0, bool)
        return policy.act(key, memory, obs, legal, env.acting(game)[seat], seat)

    if env.turn_based and rests:
        mover = env.mover(game)
        memory, action = for_mover(lambda own: act(key, own, mover), seats == mover, memory)
        return memory, jnp.broadcast_to(action, (agents, *action.shape))
    memory, actions = jax.vmap(act)(jax.random.split(key, len(seats)), memory, seats)
    return memory, jnp.zeros((agents, *actions.shape[1:]), actions.dtype).at[seats].set(actions)


def _blank(shape: tuple[int, ...], partner: Any) -> Any:
    memory = from_pytree(partner).init_memory()
    return jax.tree.map(lambda x: jnp.full((*shape, *jnp.shape(x)), x, jnp.result_type(x)), memory)


def _like_new(group: Group, games: np.ndarray) -> Any:
    rows = next((x.shape[1:3] for x in jax.tree.leaves(group.memory)), ())
    return jax.vmap(functools.partial(_blank, rows), axis_size=len(games))(group.policies)


def _structure(partner: Policy) -> Any:
    leaves, structure = jax.tree.flatten(as_pytree(partner))
    if not leaves:  # It may be a user's object, which is the same only as itself.
        return id(partner) if as_pytree(partner) is not partner else structure
    return structure, tuple(jnp.shape(leaf) for leaf in leaves)


def _stack(partners: Sequence[Policy]) -> Any:
    trees = [as_pytree(partner) for partner in partners]
    return jax.tree.map(lambda *x: jnp.stack(x), *trees) if jax.tree.leaves(trees) else trees[0]
