"""Finding the policies that a user names: run folders, policy files and scripted players."""

from collections.abc import Sequence
from typing import Any

from .. import registry
from .._io.policy_file import load_policy, seed_folders
from ..capabilities import Conventional, require
from ..env import Env
from ..errors import unknown
from ..policy import Policy
from ..settings import user_path
from . import check_seating

_HAND_MADE, _TABLE = ("hand-made", "hand-made-test"), "table-"


def each_seed(names: Sequence[str]) -> list[str]:
    """Return `names`, with every run of several seeds replaced by its seeds' folders."""
    return [one for name in names for one in [*map(str, seed_folders(user_path(name)))] or [name]]


def trained(name: str, game: str | Env[Any] | None = None) -> Policy | None:
    """Return the trained policy at `name`, or None for a scripted player of ours or of `game`."""
    path = registry.run_path(name)
    if name and path.exists():
        return load_policy(path)
    known = {x for one in (game, *registry.GAMES) if one for x in registry.players(one)}
    scripted = [*sorted(known), *_HAND_MADE]
    if name in scripted or name.startswith(_TABLE):
        return None
    runs = sorted(str(config.parent) for config in path.parent.glob("*/config.yaml"))
    raise unknown("run folder, policy file or player", name, [*runs, *registry.POLICIES, *scripted])


def scripted_players(name: str, env: Env[Any]) -> list[Policy]:
    """Return a scripted player, a partner with a lookup table, or a set of hand-made partners."""
    if name.startswith(_TABLE):
        return [require(env, Conventional, name).table_partner(name.removeprefix(_TABLE))]
    if name in _HAND_MADE:
        return require(env, Conventional, f"partners={name}").hand_made(name != _HAND_MADE[0])
    return [registry.make_player(name, env)]


def default_partners(env: Env[Any]) -> list[str]:
    """Return the name of a game's hand-made partners, or else those of its scripted players."""
    if isinstance(env, Conventional):
        return [_HAND_MADE[0]]
    return list(registry.players(env))


def players(names: Sequence[str], env: Env[Any]) -> list[Policy]:
    """Return the policies of `names`, one for each seed, and refuse any that does not fit `env`."""
    found = []
    for name in each_seed(names):
        found += [policy] if (policy := trained(name, env)) else scripted_players(name, env)
    for policy in found:
        check_seating(env, [policy])
    return found
