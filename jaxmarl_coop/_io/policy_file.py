"""Policy and belief files. Each holds its game, view, network and weights, and no user's data."""

import contextlib
import dataclasses
import json
import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jax

from .. import registry
from ..capabilities import Digested, ReadsFiles
from ..env.calibration import Calibration
from ..errors import UserError
from ..network_policy import NetworkPolicy
from ..networks import CNN_KEYS, NETWORKS, SIZE_KEYS, build_network, describe_network
from ..networks.belief_model import BeliefModel
from ..networks.checks import TRACED_BY, code_digest
from ..policy import Policy
from ..settings.trust import check as check_trust
from ..settings.trust import trusting
from .tensor_file import load_arrays, load_header, restore_tree, save_tree

FORMAT_VERSION = 2  # In version 1, the options of a game held all the data that it had read.
FILE_NAME = "policy.safetensors"

# Each kind of file: its class, and the fields that its header holds beside the game and network.
_KINDS: dict[str, tuple[type, tuple[str, ...]]] = {
    "policy": (NetworkPolicy, ("own_turns_only", "greedy", "independent", "temperature")),
    "belief": (BeliefModel, ("own_turns_only",)),
}


def save_policy(policy: Policy, path: str | os.PathLike[str]) -> None:
    """Write a trained policy to the file `path`. The same policy always gives the same bytes."""
    save_model(policy, path, "policy")


def load_policy(path: str | os.PathLike[str], trust: Iterable[str] = ()) -> NetworkPolicy:
    """Read the policy in a policy file, a run folder or one of its `seed-N`, or a shipped one.

    A policy with a user's own game or network opens only if that module is imported or in `trust`.
    """
    with trusting(trust):
        return load_model(path, "policy")


def load_belief(path: str | os.PathLike[str], trust: Iterable[str] = ()) -> BeliefModel:
    """Read the belief in a belief file, a run folder or a `seed-N`, as `load_policy` does."""
    with trusting(trust):
        return load_model(path, "belief")


def save_model(model: Any, path: str | os.PathLike[str], kind: str) -> None:
    """Write a trained model to a file. `kind` is "policy" or "belief"."""
    wanted, fields = _KINDS[kind]
    if not issubclass(type(model), wanted):
        raise UserError(f"only a trained {kind} can be saved, not {type(model).__name__}.")
    env: Any = model.env.self_contained() if isinstance(model.env, ReadsFiles) else model.env
    game, options = registry.describe(env)
    header = {
        "game": game,
        "options": options,
        "game_version": model.env.version,
        "view": model.view,
        "network": describe_network(model.network),
        **{name: getattr(model, name) for name in fields},
    }
    if ":" in header["network"]["net"]:
        header["network_code"] = {"digest": code_digest(model.network), "traced_by": TRACED_BY}
    if getattr(model, "calibration", Calibration()).per_seat:
        header["calibration"] = dataclasses.asdict(model.calibration)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    save_tree(Path(path), model.params, kind, FORMAT_VERSION, header)


def load_model(path: str | os.PathLike[str], kind: str) -> Any:
    """Read a trained model from a file or a run folder. `kind` is "policy" or "belief"."""
    file = _find(registry.run_path(path), kind)
    header, arrays = load_arrays(file, kind, FORMAT_VERSION)
    check_trust([header["game"], header["network"]["net"]], file)
    options = registry.former_options(header["game"]) | header["options"]
    env = _with_data(registry.make(header["game"], **options), file)
    if header["game_version"] != env.version:
        warnings.warn(
            f"{file} was trained on version {header['game_version']} of {header['game']}, and "
            f"this is version {env.version}: its score may differ.",
            stacklevel=3,
        )
    network = build_network(header["network"])
    like = jax.eval_shape(lambda: network.init_params(jax.random.key(0)))
    if header.get("independent"):
        like = jax.tree.map(lambda x: x.update(shape=(env.num_agents, *x.shape)), like)
    code = header.get("network_code", {})
    if code.get("traced_by") == TRACED_BY and code["digest"] != code_digest(network):
        warnings.warn(
            f"the code of {header['network']['net']} has changed since {file} was trained, so it "
            "may play differently.",
            stacklevel=3,
        )
    params = jax.device_put(restore_tree(file, arrays, like))
    make, fields = _KINDS[kind]
    given = {name: header[name] for name in fields if name in header}
    if "calibration" in header:
        given["calibration"] = Calibration.of(**header["calibration"])
    return make(params, network, env, header["view"], **given)


def network_keys(path: str | os.PathLike[str], game: str) -> dict[str, Any]:
    """Return the keys that give a run on `game` the view and the network of a saved policy.

    It imports no user's module. If the file cannot be read there are no keys, and loading the
    policy later says what is wrong.
    """
    try:
        header = load_header(_find(registry.run_path(path), "policy"), "policy", FORMAT_VERSION)
        network, options, net = header["network"], header["options"], header["network"]["net"]
    except (UserError, KeyError):
        return {}
    kind = network.get("heads", net)
    if kind not in SIZE_KEYS and net in NETWORKS:
        return {}
    keys = "net", *CNN_KEYS, *SIZE_KEYS.get(kind, ())
    found = {key: x for key, x in network.items() if key in keys or key.startswith("net.")}
    if kind == "equivariant":  # An older file lacks this, and a preset must not supply it.
        found = {"slot_width": 0} | found
    if kind == "mlp":
        width = found.pop("memory_width", 0)
        found |= {"memory": "gru", "memory_width": width} if width else {"memory": "none"}
    if ":" in net:  # There `hidden` describes a critic, if anything.
        found = {key: x for key, x in found.items() if key not in ("hidden", "layer_norm")}
    if header.get("game") == game and "observation" in options:
        found["env.observation"] = options["observation"]
    found["digest"] = _is_digest(header.get("view"), game, options)
    for option, value in registry.former_options(game).items():
        found[f"env.{option}"] = options.get(option, value)
    return found


def _is_digest(view: str | None, game: str, options: dict[str, Any]) -> bool:
    if view is None or not issubclass(registry.game_class(game), Digested):
        return False
    with contextlib.suppress(UserError):  # These options may have no digest.
        env: Any = registry.make(game, **options)
        return bool(view == env.digest_view())
    return False


def seed_folders(path: Path, kind: str = "policy") -> list[Path]:
    """Return a run's `seed-N` folders in order, if it has any, without those that diverged."""
    name = f"{kind}.safetensors"
    if not path.is_dir() or (path / name).exists():
        return []
    found = [file.parent for file in path.glob(f"seed-*/{name}")]
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        lost = json.loads((path / "summary.json").read_bytes())["diverged"]
        found = [folder for folder in found if folder.name not in [f"seed-{x}" for x in lost]]
    return sorted(found, key=lambda folder: (len(folder.name), folder.name))


def model_files(path: Path) -> list[Path]:
    """Return the policy or belief files that a path stands for: of a run, one for each seed."""
    found = []
    for kind in _KINDS:
        for home in seed_folders(path, kind) or [path]:
            with contextlib.suppress(UserError):
                load_header(file := _find(home, kind), kind, FORMAT_VERSION)
                found.append(file)
    return found


def _with_data(env: Any, file: Path) -> Any:
    """Give the game its data back, where `file` lies in its run folder or in a `seed-N` of it."""
    for home in file.resolve().parents[:2] if isinstance(env, ReadsFiles) else ():
        if whole := env.with_data(home / registry.INPUTS):
            return whole
    return env


def _find(path: Path, kind: str) -> Path:
    if seeds := seed_folders(path, kind):
        raise UserError(f"{path} holds {len(seeds)} seeds. Name one of them, such as {seeds[0]}.")
    if not path.is_dir():
        return path
    if (path / "sweep.csv").exists():
        raise UserError(f"{path} is a sweep. Name one of its runs; sweep.csv ranks them.")
    held = [other for other in _KINDS if (path / f"{other}.safetensors").exists()]
    if held and kind not in held:
        raise UserError(f"{path} holds a {held[0]}, not a {kind}.")
    return path / f"{kind}.safetensors"
