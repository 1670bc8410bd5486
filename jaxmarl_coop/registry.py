"""The names of games, learners, adapters and commands, mapped to import strings.

This is the only place where `jaxmarl_coop` knows of `envs` and `algorithms`, and it imports them
only on request.
"""

import dataclasses
import importlib
import importlib.machinery
import importlib.util
import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from .errors import UserError, unknown
from .settings import LearnerConfig, from_values, import_name, user_path, values_of

if TYPE_CHECKING:
    from .env import Env
    from .policy import Policy

INPUTS = Path("inputs")  # Where a run folder keeps copies of the files that it has read.
_ROOT = Path(__file__).resolve().parent.parent
_PACKAGES = ("envs", "algorithms")
_JAXMARL = "jaxmarl:"
_SHARED_PRESETS = {"jaxmarl:overcooked_v2": "jaxmarl:overcooked"}
JAXMARL_GAMES = "envs.jaxmarl_games"


@dataclasses.dataclass(frozen=True)
class Game:
    """A Game holds the class behind a game's name, and the options that the name implies.

    `viewer` is the function with which `watch` shows it, if it has one of its own. `formerly` holds
    the value that an option had before it existed, for the stored files that do not record it.
    """

    target: str
    summary: str
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    viewer: str | None = None
    formerly: Mapping[str, Any] = dataclasses.field(default_factory=dict)


def _hanabi(summary: str, **options: int) -> Game:
    return Game("envs.hanabi:Hanabi", summary, options, "envs.hanabi.commands.watch:show_team")


_SMALL = {"hand_size": 2, "max_information_tokens": 3, "max_life_tokens": 1}

GAMES = {
    "hanabi": _hanabi("The full card game, 2 to 5 players"),
    "hanabi-small": _hanabi("Two colours, two cards a hand, one life", colors=2, **_SMALL),
    "hanabi-very-small": _hanabi("One colour, two cards a hand, one life", colors=1, **_SMALL),
    "hanabi-one-color": _hanabi(
        "One colour, two cards a hand, three lives", colors=1, **_SMALL | {"max_life_tokens": 3}
    ),
    "pursuit": Game("envs.pursuit:Pursuit", "Eight pursuers surround thirty evaders on a grid"),
    "org": Game("envs.org:Org", "Work for yourself or the group, with its health half hidden"),
    "inventory": Game(
        "envs.inventory:Inventory",
        "Each node of a supply network orders stock",
        formerly={"ending": "season"},
    ),
    "arms": Game("envs.arms:Arms", "Pull the same good arm, by a rule or a convention"),
    "blocks": Game("envs.blocks:Blocks", "Signal where the other's block belongs"),
    "cat-or-dog": Game("envs.cat_or_dog:CatOrDog", "Signal with a light, or pay to show the pet"),
    "tiny-hanabi": Game("envs.tiny_hanabi:TinyHanabi", "Two cards, two moves, one best code"),
    "two-step": Game("envs.two_step:TwoStep", "Separates independent from joint values"),
    "levers": Game("envs.levers:Levers", "Match a lever without a convention"),
}
_SELF_PLAY = ("r2d2", "dqn", "apex", "rainbow", "pqn", "ppo", "a2c", "impala", "ia2c")
_WITH_OTHERS = ("obl", "belief", "best_response", "fcp", "clone", "modular")
_VARIANTS = ("iql", "vdn", "qmix", "ippo", "mappo")
LEARNERS = {name: f"algorithms.{name}" for name in (*_SELF_PLAY, *_WITH_OTHERS, *_VARIANTS)}
# Trained policies that come with the package, with their games.
POLICIES = {
    "hanabi-2p": ("hanabi", "Self-play, with conventions of its own"),
    "hanabi-2p-obl": ("hanabi", "Off-belief learning, which assumes no private conventions"),
    **{f"hanabi-{n}p": ("hanabi", f"Self-play for {n} players") for n in (3, 4, 5)},
    "hanabi-2p-v1": ("hanabi", "The hanabi-2p of release 0.1.0, trained by R2D2"),
    "hanabi-2p-obl-v1": ("hanabi", "The hanabi-2p-obl of release 0.1.0, on the v0 view"),
    "pursuit": ("pursuit", "One network for all eight pursuers"),
}
HLE_ADAPTER = "envs.hanabi.hle"
# The parts of `eval` and `watch` that live in a game's folder.
EVAL_ACCOUNTS = "envs.inventory.commands.eval:report_accounts"
WATCH_FILE = "envs.hanabi.commands.watch:show_file"
COMMANDS = {
    "train": ("jaxmarl_coop.cli.train:train", "Train a learner on a game"),
    "resume": ("jaxmarl_coop.cli.train:resume", "Go on with a run from its checkpoint"),
    "eval": ("jaxmarl_coop.cli.eval:run", "Score policies on fresh games"),
    "crossplay": ("jaxmarl_coop.cli.crossplay:run", "Score every seating of several policies"),
    "report": ("jaxmarl_coop.cli.report:run", "Compare runs, with curves and intervals"),
    "watch": ("jaxmarl_coop.cli.watch:run", "Show a game that policies play, or a recorded one"),
    "play": ("envs.hanabi.commands.play:run", "Play Hanabi with an agent"),
    "baseline": ("envs.inventory.commands.baseline:run", "Search for the best simple rule"),
    "orders": ("envs.inventory.commands.orders:run", "Give today's orders in a supply network"),
    "adapt": ("jaxmarl_coop.cli.adapt:run", "Adapt a modular run to new partners"),
    "transfer": ("jaxmarl_coop.cli.transfer:run", "Move a modular run to the inverted task"),
    "distance": (
        "jaxmarl_coop.cli.distance:run",
        "Compare a modular run with the true marginal",
    ),
    "import-obl": ("envs.hanabi.commands.import_obl:run", "Convert a released OBL checkpoint"),
    "list": ("jaxmarl_coop.cli.listing:command", "Show games, players, presets and learners"),
}


def make(name: str, **options: Any) -> "Env[Any]":
    """Return the game called `name`, or a user's own `package.module:Name`, with `options` set."""
    kind = game_class(name)
    implied = GAMES[name].options if name in GAMES else {}
    return from_values(kind, {**implied, **options}, f"option of {name}")


def former_options(name: Any, prefix: str = "") -> dict[str, Any]:
    """Return the options that a stored run or policy of a game has, unless it records others."""
    former = GAMES[str(name)].formerly if str(name) in GAMES else {}
    return {prefix + option: value for option, value in former.items()}


def game_class(name: str) -> "type[Env[Any]]":
    """Return the class behind a game's name."""
    from .env import Env

    if name in GAMES:
        return load(GAMES[name].target)
    if name.startswith(_JAXMARL):
        return load(JAXMARL_GAMES).game_class(name.removeprefix(_JAXMARL))
    if ":" not in name:
        raise UserError(f"{unknown('game', name, GAMES)} A game of JaxMARL's is {_JAXMARL}NAME.")
    found = load_users(name, "game")
    bases = (found if isinstance(found, type) else type(found)).__mro__
    if any(str(base.__module__).startswith("jaxmarl.") for base in bases):
        return load(JAXMARL_GAMES).class_of(found, name)
    return _users_class(name, "game", Env)


def describe(env: "Env[Any]") -> tuple[str, dict[str, Any]]:
    """Return a name and options from which `make` builds `env` again."""
    kind, options = type(env), values_of(env)
    fitting = [
        name
        for name, game in GAMES.items()
        if game.target.endswith(f":{kind.__name__}")
        and game.options.items() <= options.items()
        and load(game.target) is kind
    ]
    own = getattr(kind, "registered_name", import_name(kind))
    return max(fitting, key=lambda name: len(GAMES[name].options), default=own), options


def name_of_game(env: Any) -> str:
    """Return the name of a game object. Refuse one that a saved policy could not build again."""
    from .env import Env

    if not isinstance(env, Env):
        raise UserError(
            f"env must be a game's name, or an instance of an Env, not {env!r}. "
            "jaxmarl_coop.adapters.jaxmarl.wrap makes one from a game of JaxMARL."
        )
    name, options = describe(env)
    try:
        json.dumps(options)
    except TypeError as error:
        raise UserError(
            f"the options of {name} must be numbers, text or tuples: {error}."
        ) from None
    if make(name, **options) != env:
        if name.startswith(_JAXMARL):
            raise UserError(f"{name} now names a later game. Wrap each game under its own name.")
        raise UserError(
            f"{name} cannot be built again from its options. Make it a frozen dataclass at the top "
            "level of a module, and make a new instance whenever you redefine it."
        )
    return name


def players(game: "str | Env[Any]") -> dict[str, Any]:
    """Return a game's scripted players by name, each as a class or as our import string for it."""
    own = (game_class(game) if isinstance(game, str) else game).scripted_players
    return {"random": "jaxmarl_coop.policy:RandomPolicy", **own}


def make_player(name: str, env: "Env[Any]") -> "Policy":
    """Return the scripted player called `name`, made for `env`."""
    if (player := players(env).get(name)) is None:
        raise unknown(f"player of {describe(env)[0]}", name, players(env))
    return (load(player) if isinstance(player, str) else player)(env)


def shipped_policy(name: str) -> Path | None:
    """Return the folder of a policy that comes with the package, unless a user's has its name."""
    if name not in POLICIES or Path(name).is_file() or Path(name, "config.yaml").exists():
        return None
    if any(Path(name).glob("*.safetensors")):
        return None
    return _folder_of(POLICIES[name][0]) / "policies" / name


def run_path(name: str | os.PathLike[str]) -> Path:
    """Return the path of a run folder or a policy file that a user names."""
    return shipped_policy(os.fspath(name)) or user_path(name)


def learner_module(name: str) -> ModuleType:
    """Return the module of a learner, which has `Config` and `build`.

    A user's own is `package.module:Name`: a `Learner` that has a `Config` and is built like one.
    """
    if name in LEARNERS:
        return load(LEARNERS[name])
    if ":" not in name or name.startswith(_JAXMARL):
        raise unknown("learner", name, LEARNERS)
    kind = _users_class(name, "learner", load("jaxmarl_coop.learner:Learner"))
    config = getattr(kind, "Config", None)
    if not (isinstance(config, type) and issubclass(config, LearnerConfig)):
        raise UserError(f"{name!r} needs an attribute Config, a subclass of LearnerConfig.")
    module = ModuleType(name, kind.__doc__)
    vars(module).update(Config=kind.Config, build=kind)
    return module


def name_of_learner(learner: Any) -> str:
    """Return the name of a learner given as a name, as one of our modules or as a user's class."""
    if isinstance(learner, str):
        return learner
    if isinstance(learner, type):
        name, found = import_name(learner), load_users(import_name(learner), "learner")
    else:
        name = getattr(learner, "__name__", "").rpartition(".")[2]
        found = load(LEARNERS[name]) if name in LEARNERS else None
    if found is not learner or not name:
        raise UserError(
            f"{learner!r} is neither a module of algorithms nor a Learner class that is defined, "
            "as it is now, at the top level of a module."
        )
    return name


def preset_file(game: str, learner: str) -> Path | None:
    """Return `presets/<game>.<learner>.yaml` beside the game's code, if that file exists.

    A user's game or learner goes by the name of its class. As the names may come from a file, this
    imports no user's module, and knows only those that are imported already.
    """
    game = _SHARED_PRESETS.get(game, game)
    if game in GAMES or game.startswith(_JAXMARL):
        folder = _folder_of(game) if game in GAMES else _ROOT / "envs" / "jaxmarl_games"
    elif kind := _imported(game):  # A notebook has no file, so there it is the working folder.
        folder = Path(getattr(sys.modules.get(kind.__module__), "__file__", "")).parent
    else:
        return None
    home = learner_module(learner) if learner in LEARNERS else _imported(learner)
    names = learner, getattr(getattr(home, "Config", None), "presets_of", "")
    stems = (f"{game.rpartition(':')[2]}.{name.rpartition(':')[2]}" for name in names)
    return next(filter(Path.is_file, (folder / "presets" / f"{x}.yaml" for x in stems)), None)


def load(target: str) -> Any:
    """Import and return one of our own `package.module` or `package.module:attribute`."""
    path, _, attribute = target.partition(":")
    package, dot, rest = path.partition(".")
    if package in _PACKAGES:
        package = _our_name_for(package)
    module = importlib.import_module(package + dot + rest)
    return getattr(module, attribute) if attribute else module


def load_users(name: str, what: str) -> Any:
    """Import and return a user's `package.module:Name`. `what` says in an error what it is for.

    The name may come from a file, so the caller checks the result's type before calling it.
    """
    module, _, attribute = name.partition(":")
    if not attribute or name.startswith(_JAXMARL):
        raise UserError(f"name your own {what} as package.module:Name, not {name!r}.")
    try:
        return getattr(_import_users(module), attribute)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        cause = str(error)
        if module == "__main__" or "<" in attribute:
            cause = (
                "it was defined in a script, a notebook or a function. Define it again at the top "
                "level of this Python program, or move it to a module"
            )
        raise UserError(f"cannot load the {what} {name!r}: {cause}.") from error


def leads_to(name: str, value: object) -> bool:
    """Return whether loading `package.module:Name` gives that very object."""
    try:
        return load_users(name, "object") is value
    except UserError:
        return False


def _imported(name: str) -> type | None:
    """Return the class `package.module:Name` if it is imported already."""
    module, _, attribute = name.partition(":")
    found = getattr(sys.modules.get(module), "__dict__", {}).get(attribute)
    return found if isinstance(found, type) else None


def _folder_of(game: str) -> Path:
    return _ROOT.joinpath(*GAMES[game].target.partition(":")[0].split("."))


def _users_class(name: str, what: str, base: type) -> Any:
    kind = load_users(name, what)
    # The name may come from a file, so nothing but a game or a learner is ever called.
    if not (isinstance(kind, type) and issubclass(kind, base)):
        raise UserError(f"{name!r} is not a subclass of jaxmarl_coop.{base.__name__}.")
    return kind


def _our_name_for(package: str) -> str:
    """Return `package`, or a private alias for it if a user's folder has taken that name."""
    alias = f"_jaxmarl_coop_{package}"
    if alias in sys.modules:
        return alias
    ours = _ROOT / package / "__init__.py"
    if package in sys.modules:
        found = getattr(sys.modules[package], "__file__", None)
    else:
        found = getattr(importlib.util.find_spec(package), "origin", None)
    if found and Path(found).resolve() == ours:
        return package
    _import_folder(alias, ours.parent)
    return alias


def _import_users(module: str) -> ModuleType:
    """Import a user's module, looking in the working folder as `python -m` would."""
    here = Path.cwd().resolve()
    package = module.partition(".")[0]
    shadowed = package in _PACKAGES and here != _ROOT and (here / package).is_dir()
    if shadowed and package not in sys.modules:
        _import_folder(package, here / package)
    if str(here) not in sys.path:
        sys.path.append(str(here))
    return importlib.import_module(module)


def _import_folder(name: str, folder: Path) -> None:
    spec = importlib.machinery.ModuleSpec(name, None, is_package=True)
    if (folder / "__init__.py").is_file():
        spec = importlib.util.spec_from_file_location(name, folder / "__init__.py") or spec
    spec.submodule_search_locations = [str(folder)]
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    if spec.loader is not None:
        spec.loader.exec_module(module)
