"""One run's settings, resolved. Later wins: defaults, the preset, a file, the command line."""

import contextlib
import dataclasses
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from .. import registry
from ..errors import UserError, unknown
from ..settings import (
    LearnerConfig,
    conditions,
    declared,
    each,
    field_of,
    from_values,
    glossary,
    keys_of,
    marked,
    read_setting,
    spell,
    trust,
    user_path,
    values_of,
    with_absolute_paths,
)
from . import config_file
from .config_file import IN_EVERY_RECORD, VERSION, VERSION_KEY, normal_key
from .keys import Keys, RunSettings

if TYPE_CHECKING:
    from ..env import Env

_RUNNER_KEYS = values_of(RunSettings()).keys()
# A run recorded before a key existed had this value, whatever its preset says now.
_BEFORE_THE_KEY = {"precision": "f32", "slot_width": 0, "privileged_width": 0, "shaping_end": 0}
_BEFORE_THE_KEY |= {"temperature_end": 1, "digest": False}


@dataclasses.dataclass(frozen=True)
class Run:
    """A Run holds a game, a learner's settings and the runner's, all typed and checked.

    `refusals` has a message for each key that the user gave, but that has no effect in this run.
    """

    algorithm: str
    env: "Env[Any]"
    config: LearnerConfig
    settings: RunSettings
    refusals: Mapping[str, str] = dataclasses.field(default_factory=dict, compare=False)

    @classmethod
    def of(cls, keys: Keys) -> Self:
        """Resolve `keys`. Those without an effect are only noted, for `refuse_unused` to judge."""
        kind = registry.learner_module(keys.algorithm).Config
        values = chosen_values(keys)
        values = layer(_preset_values(keys, values), values | _fixed(keys.algorithm, kind, values))
        settings = from_values(RunSettings, {k: v for k, v in values.items() if k in _RUNNER_KEYS})
        if settings.init is not None and not registry.shipped_policy(settings.init):
            settings = dataclasses.replace(settings, init=str(user_path(settings.init).resolve()))
        config = from_values(kind, {k: v for k, v in values.items() if field_of(kind, k)})
        env = registry.make(values["env"], **env_options(values["env"], values))
        asked = cls(keys.algorithm, env, with_absolute_paths(config), settings)
        config = conditions.cleared(asked.config, env)
        return cls(keys.algorithm, env, config, settings, _refusals(asked, config, keys))

    @property
    def seeds(self) -> range:
        """The seeds that this run trains."""
        return range(self.settings.seed, self.settings.seed + self.settings.seeds)

    @property
    def at_once(self) -> int:
        """The number of seeds that train together in one program."""
        return min(self.settings.at_once or self.settings.seeds, self.settings.seeds)

    @property
    def has_preset(self) -> bool:
        """Whether the game has presets for the learner. If not, the run uses general defaults."""
        return registry.preset_file(str(self.settings.env), self.algorithm) is not None

    @property
    def unused(self) -> dict[str, conditions.Condition]:
        """The keys that have no effect in this run, each with a condition that it fails."""
        options = {f"env.{name}": x for name, x in conditions.unused(self.env, {}).items()}
        others = values_of(self.settings) | {"env": self.env}
        return conditions.unused(self.config, others) | options

    def seed_folder(self, path: Path, seed: int) -> Path:
        """Return where one seed's policies lie, if the run's folder is `path`."""
        return path / f"seed-{seed}" if len(self.seeds) > 1 else path

    def change(self, **values: Any) -> Self:
        """Return this run with other values for some keys of the runner or the learner."""
        own = {name: values.pop(name) for name in _RUNNER_KEYS if name in values}
        return dataclasses.replace(
            self,
            config=dataclasses.replace(self.config, **values),
            settings=dataclasses.replace(self.settings, **own),
        )

    def to_yaml(self, copies: Mapping[str, Any] = {}) -> str:
        """Return a file that repeats the run. `copies` replaces keys that name input files."""
        values = {"algorithm": self.algorithm, **self.values(), **copies, VERSION_KEY: VERSION}
        return config_file.settings_text(values)

    def values(self) -> dict[str, Any]:
        """Return the keys that repeat the run.

        They leave out `out`, as a run folder is never reused, and the learner's keys that cannot
        touch this run. A switch that is off stays, so that no preset turns it on again.
        """
        settings = values_of(self.settings)
        values = {"env": settings.pop("env")} | _option_keys(self.env)
        values |= {name: value for name, value in settings.items() if name not in ("config", "out")}
        values |= keys_of(self.config)
        for name, condition in conditions.idle(self.config, self.env).items():
            if not conditions.is_harmless(self.config, name, condition):
                values.pop(name, None)
        if self.settings.minutes is not None:
            del values["steps"]
        return values


def resolve(algorithm: Any, values: Mapping[str, Any], strict: bool = True) -> Run:
    """Return the run that `values` describe. If `strict`, refuse a key that has no effect."""
    run = Run.of(Keys.read(algorithm, values))
    if strict:
        refuse_unused([run])
    return run


def load_preset(
    learner: Any, env: "str | Env[Any]", preset: str = "fast", **keys: Any
) -> "tuple[Env[Any], Any]":
    """Return a game and a learner's `Config` as `train` would set them up from a preset.

    Args:
        learner: a learner's name, its module, or your own `Learner` class.
        env: a game's name, or a game. The preset may set the options that are at their defaults.
        preset: the preset's name.
        **keys: keys of the learner, such as `lr=1e-3`, or of the game, as `**{"env.players": 3}`.
    """
    for key in sorted(keys.keys() & _RUNNER_KEYS - {"config"}):
        raise UserError(f"{key} is a key of train, and no setting of a learner or a game.")
    if not isinstance(env, str):
        name, chosen = registry.name_of_game(env), _option_keys(env)
        usual = {f"env.{normal_key(field.name)}": field.default for field in declared(env)}
        env, keys = name, {k: x for k, x in chosen.items() if x != usual[normal_key(k)]} | keys
    run = resolve(learner, {"env": env, "preset": preset, **keys})
    return run.env, run.config


def refuse_unused(runs: Sequence[Run], excused: Collection[str] = ()) -> None:
    """Refuse a key that the user gave to all of `runs`, if it has an effect in none of them."""
    for run in runs:
        for key, message in run.refusals.items():
            if key not in excused and all(key in other.unused for other in runs):
                raise UserError(message)


def chosen_values(keys: Keys) -> dict[str, Any]:
    """Return what the user chose: the file's keys, then a game object's options, then the rest."""
    kind = registry.learner_module(keys.algorithm).Config
    from_file = {k: v for k, v in keys.from_file.items() if k not in ("algorithm", VERSION_KEY)}
    if from_file.keys() >= IN_EVERY_RECORD:
        from_file = {k: v for k, v in _BEFORE_THE_KEY.items() if field_of(kind, k)} | from_file
        from_file = registry.former_options(from_file.get("env"), "env.") | from_file
        if VERSION_KEY not in keys.from_file:
            from_file = config_file.from_version_1(from_file)
    _refuse_unknown(from_file | keys.given, kind, (from_file | keys.given).get("env"))
    keys.check_trust(["env", *marked(kind, "imports")])
    given = {normal_key(k): v for k, v in _option_keys(keys.game).items()} | keys.given
    values = layer(layer({}, from_file), given)
    values["env"] = game_name(values.get("env"))
    if keys.file:
        own = {key: values[key] for key in from_file if key in values and key not in given}
        values |= _files_beside(keys.file.parent, kind, values["env"], own)
    if "preset" in values:
        values["preset"] = read_setting(RunSettings, "preset", values["preset"]).lower()
    return values


def layer(below: Mapping[str, Any], above: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keys of `below`, overridden by those of `above`.

    `steps` and `minutes` both set the length of a run, so the later one displaces the other. The
    keys `net.<field>` of one network mean nothing to another, so a new `net` displaces them.
    """
    timed = read_setting(RunSettings, "minutes", above.get("minutes")) is not None
    if timed and "steps" in above:
        raise UserError("steps and minutes both set the length of the run: give one of them.")
    displaced = "steps" if timed else "minutes" if "steps" in above else None
    replaced = above.keys() & below.keys() - {"env"}
    changed = tuple(f"{key}." for key in replaced if spell(above[key]) != spell(below[key]))
    kept = {k: v for k, v in below.items() if k != displaced and not k.startswith(changed)}
    return kept | dict(above)


def game_name(value: Any) -> str:
    """Return the value of the key `env`, or refuse it if it names no game."""
    name = read_setting(RunSettings, "env", value)
    if not name:
        raise UserError(f"name a game with env=. Choices: {', '.join(registry.GAMES)}.")
    name = name if ":" in name else name.lower()
    registry.game_class(name)
    return name


def env_options(game: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `env.<option>` entries of `values`, spelt as the game spells them."""
    spelling = {normal_key(field.name): field.name for field in declared(registry.game_class(game))}
    options = {k.removeprefix("env."): v for k, v in values.items() if k.startswith("env.")}
    return {spelling.get(name, name): value for name, value in options.items()}


def _files_beside(folder: Path, kind: type, game: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `values` of a file of settings that name files beside it, as absolute paths."""

    def spelt(name: Any, found: Any = os.path.exists) -> Any:
        beside = name and isinstance(name, str) and found(folder / name)
        return os.path.abspath(folder / name) if beside else name  # noqa: PTH100

    options = {normal_key(f"env.{name}") for name in marked(registry.game_class(game), "path")}
    result = {key: spelt(values[key], os.path.isfile) for key in values.keys() & options}
    for key in values.keys() & marked(kind, "path"):
        result[key] = each(spelt, read_setting(kind, key, values[key]))
    return result | ({"init": spelt(values["init"])} if "init" in values else {})


def _preset_values(keys: Keys, chosen: Mapping[str, Any]) -> dict[str, Any]:
    """Return the preset's keys, overridden by the view and the network of the `init` policy."""
    kind, game = registry.learner_module(keys.algorithm).Config, chosen["env"]
    file, imported = registry.preset_file(game, keys.algorithm), marked(kind, "imports")
    name = chosen.get("preset", RunSettings.preset)
    preset = config_file.read_preset(file, name, {"algorithm": keys.algorithm, **chosen})
    _refuse_unknown(preset, kind, game, f"in {file}: ")
    trust.grant(map(preset.get, imported))  # It lies beside the game's code, which is trusted.
    if not (init := read_setting(RunSettings, "init", chosen.get("init"))):
        return preset
    from .._io.policy_file import network_keys  # Not above: `--help` should not wait for JAX.

    saved = network_keys(init, game)
    trust.check([saved.get(key) for key in imported if key not in chosen], init)
    fitting = {k: x for k, x in saved.items() if field_of(kind, k) or k.startswith("env.")}
    return layer(preset, fitting)


def _fixed(algorithm: str, kind: type[LearnerConfig], chosen: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that a learner's name stands for, and refuse other values of them."""
    fixed = {key: getattr(kind, key) for key in kind.fixed}
    for key, value in fixed.items():
        if read_setting(kind, key, chosen.get(key, value)) != value:
            learner = kind.presets_of or "another learner"
            raise UserError(
                f"{algorithm} is {learner} with {key}={value}. "
                f"For {key}={chosen[key]}, train {learner}."
            )
    return fixed


def _refuse_unknown(names: Iterable[str], kind: type, game: Any, where: str = "") -> None:
    for key in names:
        if key in _RUNNER_KEYS or field_of(kind, key) or key.startswith("env."):
            continue
        known = [*_RUNNER_KEYS, *(x.name for x in declared(kind) if field_of(kind, x.name))]
        if ours := glossary.translation(key, known):
            raise UserError(f"{where}unknown key {key!r}. {ours}")
        if isinstance(game, str) and game in registry.GAMES:  # A missing `env.` is a likely slip.
            known += [f"env.{field.name}" for field in declared(registry.game_class(game))]
        raise UserError(f"{where}{unknown('key', key, known, nearest=f'env.{key}')}")


def _refusals(asked: Run, used: LearnerConfig, keys: Keys) -> dict[str, str]:
    """Return a message for each key that the user set in `asked`, but that has no effect there.

    A file's key is let off, like a preset's, if the command has replaced a value that it needs.
    """
    given, in_file = keys.given.keys(), set(keys.from_file)
    if keys.recorded:
        # A run records no key that cannot touch it, so any such key is the user's own edit, unless
        # the command has changed the learner or the game.
        unchanged = VERSION_KEY in in_file and given <= _RUNNER_KEYS | {*marked(used, "traced")}
        in_file &= conditions.idle(used, asked.env).keys() if unchanged else set()
    found, unused, replaced = {}, asked.unused, in_file & given
    gathered = {field_of(type(used), key) for key in given}
    for prefix, record in (("", asked.config), ("env.", asked.env)):
        failed = {x: unused[prefix + x] for x in values_of(record) if prefix + x in unused}
        for name, condition in failed.items():
            key, undone = normal_key(prefix + name), {prefix + x for x in condition.keys} & replaced
            wanted = key in given or key in gathered or (key in in_file and not undone)
            if wanted and not conditions.is_harmless(record, name, condition):
                found[prefix + name] = conditions.refusal(record, asked.env, name, failed, prefix)
    return found


def _option_keys(env: Any) -> dict[str, Any]:
    """Return a game's options as keys. One that follows from the others is None, to stay so."""
    options = values_of(env)
    for name in (field.name for field in declared(env) if field.default is None):
        with contextlib.suppress(ValueError):
            if dataclasses.replace(env, **{name: None}) == env:
                options[name] = None
    return {f"env.{name}": value for name, value in options.items()}
