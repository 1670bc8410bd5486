"""Policy files. Each holds all that is needed to seat its policy: game, view, network, weights."""

import os
import warnings
from pathlib import Path

import jax

from . import registry
from .errors import UserError
from .network_policy import NetworkPolicy
from .networks import build_network, describe_network
from .policy import Policy
from .settings import user_path
from .tensor_file import load_arrays, restore_tree, save_tree

FORMAT_VERSION = 1
FILE_NAME = "policy.safetensors"


def save_policy(policy: Policy, path: str | os.PathLike[str]) -> None:
    """Write a trained policy to the file `path`. The same policy always gives the same bytes."""
    if not isinstance(policy, NetworkPolicy):
        raise UserError(f"only a trained policy can be saved, not {type(policy).__name__}.")
    game, options = registry.describe(policy.env)
    header = {
        "game": game,
        "options": options,
        "game_version": policy.env.version,
        "view": policy.view,
        "network": describe_network(policy.network),
        "own_turns_only": policy.own_turns_only,
        "greedy": policy.greedy,
        "independent": policy.independent,
    }
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    save_tree(Path(path), policy.params, "policy", FORMAT_VERSION, header)


def load_policy(path: str | os.PathLike[str]) -> NetworkPolicy:
    """The policy in a policy file, a run folder, or one of its `seed-N` folders."""
    file = _find(user_path(path))
    header, arrays = load_arrays(file, "policy", FORMAT_VERSION)
    env = registry.make(header["game"], **header["options"])
    if header["game_version"] != env.version:
        warnings.warn(
            f"{file} was trained on version {header['game_version']} of {header['game']}, and "
            f"this is version {env.version}: its score may differ.",
            stacklevel=2,
        )
    network = build_network(header["network"])
    independent = header.get("independent", False)
    like = jax.eval_shape(lambda: network.init_params(jax.random.key(0)))
    if independent:
        like = jax.tree.map(lambda x: x.update(shape=(env.num_agents, *x.shape)), like)
    params = jax.device_put(restore_tree(file, arrays, like))
    return NetworkPolicy(
        params,
        network,
        env,
        header["view"],
        header["own_turns_only"],
        header["greedy"],
        independent,
    )


def _find(path: Path) -> Path:
    if not path.is_dir():
        return path
    seeds = sorted(file.parent for file in path.glob(f"seed-*/{FILE_NAME}"))
    if seeds and not (path / FILE_NAME).exists():
        raise UserError(f"{path} holds {len(seeds)} seeds. Name one of them, such as {seeds[0]}.")
    return path / FILE_NAME
