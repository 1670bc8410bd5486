"""Finding the policies that a user names: run folders, policy files and scripted players."""

from collections.abc import Sequence
from typing import Any

from . import registry
from .env import Env
from .errors import unknown
from .evaluation import check_seating
from .policy import Policy
from .policy_file import load_policy, seed_folders
from .settings import user_path


def each_seed(names: Sequence[str]) -> list[str]:
    """`names`, with every run of several seeds replaced by its seeds' folders."""
    return [one for name in names for one in [*map(str, seed_folders(user_path(name)))] or [name]]


def trained(name: str) -> Policy | None:
    """The trained policy at `name`, or None if that names a scripted player."""
    scripted = sorted({player for game in registry.GAMES for player in registry.players(game)})
    path = user_path(name)
    if name and path.exists():
        return load_policy(path)
    if name in scripted:
        return None
    runs = sorted(str(config.parent) for config in path.parent.glob("*/config.yaml"))
    raise unknown("run folder, policy file or player", name, [*runs, *scripted])


def players(names: Sequence[str], env: Env[Any]) -> list[Policy]:
    """The policies of `names`, one for each seed, checked to fit `env`."""
    found = [trained(name) or registry.make_player(name, env) for name in each_seed(names)]
    for policy in found:
        check_seating(env, [policy])
    return found
