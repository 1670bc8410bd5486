"""What to run: defaults, preset, file and command line merged into one checked record."""

import contextlib
import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .. import registry
from .._io.yaml_file import as_yaml
from ..errors import UserError, unknown
from ..settings import (
    check_settings,
    conditions,
    declared,
    field_of,
    from_values,
    glossary,
    import_name,
    keys_of,
    marked,
    read_setting,
    setting,
    traced_values,
    trust,
    user_path,
    values_of,
    with_absolute_paths,
)
from ..settings.learner_config import LearnerConfig
from .config_file import IN_EVERY_RECORD, is_record, normal_key, read_preset, read_settings
from .inputs import files_beside

if TYPE_CHECKING:
    from ..env import Env

LEAST_MINUTES = 0.01
VERSION_KEY = "format_version"
_VERSION = 2  # Of config.yaml. Version 1 has no such entry, and sets keys without an effect too.
_NO_SETTINGS = ("algorithm", "sweep", VERSION_KEY)  # A file's entries that are no keys of one run.
# A run recorded before a key existed had this value, whatever its preset says now.
_BEFORE_THE_KEY = {"precision": "f32"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunSettings:
    """The keys that every learner has, beside `steps`."""

    env: str | None = setting(
        None, "The game: a name from `list`, or package.module:Name", common=True
    )
    preset: str = setting("fast", "Settings made for this game and learner", common=True)
    config: str | None = setting(None, "A YAML file of settings, such as a run's config.yaml")
    out: str | None = setting(None, "The run folder; none: a new one under runs/", common=True)
    seed: int = setting(0, "The first seed", low=0, high=2**31 - 4097)
    seeds: int = setting(1, "How many seeds to train", low=1, high=4096, common=True)
    minutes: float | None = setting(
        None,
        "Choose steps so that the whole command takes this long",
        low=LEAST_MINUTES,
        high=1e6,
        common=True,
    )
    init: str | None = setting(None, "Start from this saved policy or run folder")
    devices: int | None = setting(
        None, "Devices over all hosts; none: two CPU cores, or one GPU, a process", low=1, high=256
    )
    at_once: int | None = setting(
        None, "Seeds in one program, over a sweep's runs; none: as many as fit", low=1, high=4096
    )
    log: tuple[str, ...] = setting((), "Where reports also go", choices=("tensorboard", "wandb"))
    reports: int = setting(40, "Evaluations, evenly spaced over the run", low=1, high=100_000)
    report_games: int = setting(250, "Games in each of them", low=1, high=10**7)
    eval_games: int = setting(5000, "Games a seed in the final evaluation", low=1000, high=10**7)
    keep: str = setting(
        "last",
        "The policy that is the run's result: the last one, or that of the best report",
        choices=("last", "best"),
    )
    snapshot_every: int = setting(10, "Reports between kept snapshots; 0: none", low=0)
    checkpoint_seconds: float = setting(60.0, "Time between checkpoints", low=0)

    def __post_init__(self) -> None:
        check_settings(self)


@dataclasses.dataclass(frozen=True)
class Run:
    """Every setting of a run, resolved.

    `refusals` has a message for each key that the user gave, but that has no effect in this run.
    """

    algorithm: str
    env: "Env[Any]"
    config: LearnerConfig
    settings: RunSettings
    refusals: Mapping[str, str] = dataclasses.field(default_factory=dict, compare=False)

    @property
    def seeds(self) -> range:
        """The seeds that it trains."""
        return range(self.settings.seed, self.settings.seed + self.settings.seeds)

    @property
    def at_once(self) -> int:
        """How many of them train together."""
        return min(self.settings.at_once or self.settings.seeds, self.settings.seeds)

    @property
    def has_preset(self) -> bool:
        """Whether its game has presets for its learner. If not, it runs on general defaults."""
        return registry.preset_file(str(self.settings.env), self.algorithm) is not None

    @property
    def unused(self) -> dict[str, conditions.Condition]:
        """The keys that have no effect in this run, each with a condition that it fails."""
        options = {f"env.{name}": x for name, x in conditions.unused(self.env, {}).items()}
        others = values_of(self.settings) | {"env": self.env}
        return conditions.unused(self.config, others) | options

    def change(self, **values: Any) -> "Run":
        """This run with other values for some keys of the runner or the learner."""
        own = {name: values.pop(name) for name in values_of(self.settings) if name in values}
        return dataclasses.replace(
            self,
            config=dataclasses.replace(self.config, **values),
            settings=dataclasses.replace(self.settings, **own),
        )

    def to_yaml(self, copies: Mapping[str, Any] = {}) -> str:
        """Return a file that repeats the run. `copies` replaces keys that name input files."""
        values = {k: import_name(x) if callable(x) else x for k, x in self.values().items()}
        return as_yaml({"algorithm": self.algorithm, **values, **copies, VERSION_KEY: _VERSION})

    def values(self) -> dict[str, Any]:
        """Return the keys that repeat the run.

        They leave out `out`, as a run folder is never reused, and the learner's keys that cannot
        touch this run. A switch that is off stays, so that no preset turns it on again.
        """
        settings = values_of(self.settings)
        values = {"env": settings.pop("env")}
        values |= {f"env.{name}": value for name, value in _chosen_options(self.env).items()}
        values |= {name: value for name, value in settings.items() if name not in ("config", "out")}
        values |= keys_of(self.config)
        for name, condition in conditions.idle(self.config, self.env).items():
            if not conditions.is_harmless(self.config, name, condition):
                values.pop(name, None)
        if self.settings.minutes is not None:
            del values["steps"]
        return values


def resolve(algorithm: str, given: Mapping[str, Any], strict: bool = True) -> Run:
    """Return the run that `given` keys describe. Later wins: defaults, preset, file, `given`.

    A key without an effect is refused if it is in `given` or in a file that the user wrote. If not
    `strict`, the run only notes it, so that the caller can decide with `refuse_unused`.
    """
    config_class = registry.learner_module(algorithm).Config
    given = {normal_key(key): value for key, value in given.items()}
    file = read_setting(RunSettings, "config", given.get("config"))
    from_file = read_settings(user_path(file)) if file else {}
    _check_file(file, from_file, algorithm, given)
    recorded = bool(file) and is_record(user_path(file), from_file)
    versioned = VERSION_KEY in from_file
    from_file = {k: v for k, v in from_file.items() if k.partition(".")[0] not in _NO_SETTINGS}

    own, learners = values_of(RunSettings()), [field.name for field in declared(config_class)]
    if from_file.keys() >= IN_EVERY_RECORD and not versioned:
        from_file = {k: v for k, v in _BEFORE_THE_KEY.items() if k in learners} | from_file
    for key in from_file | given:
        if key not in own and not field_of(config_class, key) and not key.startswith("env."):
            raise _unknown_key(key, [*own, *learners], (from_file | given).get("env"))
    values = layer(layer({}, from_file), given)
    imported = ["env", *marked(config_class, "imports")]
    trust.grant(given.get(key) for key in imported)
    trust.check([values.get(key) for key in imported if key not in given], file)
    values["env"] = game = game_name(values.get("env"))
    if file:
        own_keys = {key: values[key] for key in from_file if key in values and key not in given}
        values |= files_beside(user_path(file).parent, algorithm, game, own_keys)
    values["preset"] = read_setting(RunSettings, "preset", values.get("preset", "fast")).lower()
    preset = read_preset(registry.preset_file(game, algorithm), values["preset"], values)
    trust.grant(preset.get(key) for key in imported)
    network = _network_of(values.get("init"), game, config_class)
    trust.check([network.get(key) for key in imported if key not in values], values.get("init", ""))
    preset = layer(preset, network)
    values = layer(preset, values | _implied(algorithm, config_class, values))

    settings = from_values(RunSettings, {k: v for k, v in values.items() if k in own})
    if settings.init is not None and not registry.shipped_policy(settings.init):
        settings = dataclasses.replace(settings, init=str(user_path(settings.init).resolve()))
    config = from_values(
        config_class, {k: v for k, v in values.items() if field_of(config_class, k)}
    )
    env = registry.make(game, **env_options(game, values))
    run = Run(algorithm, env, with_absolute_paths(config), settings)
    config = conditions.cleared(run.config, env)
    if recorded:
        # A run records no key that cannot touch it, so any such key is the user's own edit, unless
        # the command has changed the learner or the game.
        unchanged = versioned and given.keys() <= own.keys() | traced_values(config).keys()
        edits = conditions.idle(config, env) if unchanged else {}
        from_file = {key: value for key, value in from_file.items() if key in edits}
    run = Run(algorithm, env, config, settings, _refusals(run, given, from_file))
    if strict:
        refuse_unused([run])
    return run


def refuse_unused(runs: Sequence[Run], excused: Collection[str] = ()) -> None:
    """Refuse a key that the user gave to all of `runs`, if it has an effect in none of them."""
    for run in runs:
        for key, message in run.refusals.items():
            if key not in excused and all(key in other.unused for other in runs):
                raise UserError(message)


def _refusals(run: Run, given: Mapping[str, Any], from_file: Mapping[str, Any]) -> dict[str, str]:
    """A file's key is let off, like a preset's, if `given` has replaced a value that it needs."""
    found, unused, replaced = {}, run.unused, from_file.keys() & given.keys()
    for prefix, record in (("", run.config), ("env.", run.env)):
        failed = {
            name: unused[prefix + name] for name in values_of(record) if prefix + name in unused
        }
        for name, condition in failed.items():
            key, undone = normal_key(prefix + name), {prefix + x for x in condition.keys} & replaced
            asked = key in given or (key in from_file and not undone)
            if asked and not conditions.is_harmless(record, name, condition):
                found[prefix + name] = conditions.refusal(record, run.env, name, failed, prefix)
    return found


def game_name(value: Any) -> str:
    """The value of the key `env`, checked."""
    name = read_setting(RunSettings, "env", value)
    if not name:
        raise UserError(f"name a game with env=. Choices: {', '.join(registry.GAMES)}.")
    name = name if ":" in name else name.lower()
    registry.game_class(name)
    return name


def env_options(game: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """The `env.<option>` entries of `values`, spelt as the game spells them."""
    spelling = {normal_key(field.name): field.name for field in declared(registry.game_class(game))}
    options = {k.removeprefix("env."): v for k, v in values.items() if k.startswith("env.")}
    return {spelling.get(name, name): value for name, value in options.items()}


def _network_of(init: Any, game: str, kind: type) -> dict[str, Any]:
    """The view and the network of the policy that a run starts from. They win over its preset."""
    if not (name := read_setting(RunSettings, "init", init)):
        return {}
    from .._io.policy_file import network_keys  # Not above: `--help` should not wait for JAX.

    return {k: x for k, x in network_keys(name, game).items() if field_of(kind, k) or "env." in k}


def _implied(
    algorithm: str, config_class: type[LearnerConfig], values: Mapping[str, Any]
) -> dict[str, Any]:
    """The settings that a learner's name stands for. They win over its presets."""
    learner, implied = config_class.presets_of, config_class.fixed
    for key, value in implied.items():
        if read_setting(config_class, key, values.get(key, value)) != value:
            raise UserError(
                f"{algorithm} is {learner} with {key}={value}. "
                f"For {key}={values[key]}, train {learner}."
            )
    return implied


def _check_file(
    file: str, from_file: Mapping[str, Any], algorithm: str, given: Mapping[str, Any]
) -> None:
    if "config" in from_file:
        raise UserError(f"{file} names another file under 'config'; files do not nest.")
    if str(version := from_file.get(VERSION_KEY, _VERSION)) != str(_VERSION):
        raise UserError(
            f"{file} has format version {version}, and this release reads up to {_VERSION}. "
            "Upgrade jaxmarl_coop."
        )
    if "algorithm" not in from_file:
        return
    if str(from_file["algorithm"]).lower() != algorithm.lower():
        raise UserError(f"{file} is for the learner {from_file['algorithm']!r}, not {algorithm!r}.")
    # A run's own file sets every key, so it would silently undo another game or preset.
    for key in ("env", "preset"):
        if key in given and str(from_file.get(key, given[key])).lower() != str(given[key]).lower():
            raise UserError(
                f"{file} records a run with {key}={from_file[key]}, whose settings would override "
                f"those of {key}={given[key]}. Leave out {key}= or config=."
            )


def _chosen_options(env: Any) -> dict[str, Any]:
    """The game's options, with None for one that follows from the others and should go on to."""
    options = values_of(env)
    for name in (field.name for field in declared(env) if field.default is None):
        with contextlib.suppress(ValueError):
            if dataclasses.replace(env, **{name: None}) == env:
                options[name] = None
    return options


def layer(below: Mapping[str, Any], above: Mapping[str, Any]) -> dict[str, Any]:
    """`steps` and `minutes` both set the length of a run, so the later one displaces the other."""
    timed = read_setting(RunSettings, "minutes", above.get("minutes")) is not None
    if timed and "steps" in above:
        raise UserError("steps and minutes both set the length of the run: give one of them.")
    displaced = "steps" if timed else "minutes" if "steps" in above else None
    # The fields `net.<field>` of one network mean nothing to another.
    changed = tuple(f"{k}." for k, v in above.items() if k != "env" and below.get(k, v) != v)
    kept = {k: v for k, v in below.items() if k != displaced and not k.startswith(changed)}
    return kept | dict(above)


def _unknown_key(key: str, keys: list[str], game: Any) -> UserError:
    """A game's option without its `env.` is a likely slip, so those are offered too."""
    if ours := glossary.translation(key, keys):
        return UserError(f"unknown key {key!r}. {ours}")
    if isinstance(game, str) and game in registry.GAMES:
        keys = keys + [f"env.{field.name}" for field in declared(registry.game_class(game))]
    return unknown("key", key, keys, nearest=f"env.{key}")
