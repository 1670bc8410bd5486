"""The commands `train` and `resume`, which hand their keys to the runner."""

from collections.abc import Collection
from typing import Any

from .. import registry
from ..errors import UserError
from ..runner.config_file import preset_names
from ..runner.keys import HostSettings, Keys, RunSettings
from ..runner.run import Run
from ..settings import declared, values_of
from .arguments import Arguments, Command, key_lines, key_table, refuse_extra

_TRAIN = """usage: jaxmarl-coop train LEARNER env=GAME [key=value ...] [--json]
       python -m algorithms.LEARNER env=GAME [key=value ...] [--json]

Later wins: defaults, preset, config file, command line. Lists go in brackets, and bare
commas make a sweep: lr=1e-4,3e-4 hidden=[64],[64,64]."""


def train(arguments: Arguments) -> dict[str, Any] | None:
    """Train a learner into a new run folder."""
    if arguments.help:
        hosts = key_table("Keys for several processes", HostSettings)
        return print(_TRAIN, *_keys(arguments), hosts, sep="\n")
    if not arguments.words:
        raise UserError(f"name a learner after 'train'. Choices: {', '.join(registry.LEARNERS)}.")
    algorithm, *extra = arguments.words
    refuse_extra(extra)
    from ..runner import launch  # Not above: `--help` should not wait for flax.

    return launch.train(algorithm, arguments.values, arguments.stream, arguments.started)


@Command(
    "jaxmarl-coop resume RUN [steps=N] [--json]",
    HostSettings,
    passes_on="",
    no_words="name the run folder to resume.",
    max_words=1,
)
def resume(settings: HostSettings, arguments: Arguments) -> dict[str, Any]:
    """Go on with a run or a sweep from its checkpoints. More steps stretch a run's schedules."""
    from ..runner import launch

    steps = (place := dict(arguments.values)).pop("steps", None)
    for key in sorted(place.keys() - values_of(settings).keys()):
        raise UserError(
            f"resume takes only steps=, not {key}=. For other settings, start a new run with init=."
        )
    return launch.resume(arguments.words[0], steps, arguments.stream, arguments.started, place)


def _keys(arguments: Arguments) -> list[str]:
    """With a game named, show the keys that have an effect, at the values that would be used."""
    if not arguments.words:
        learners = f"\nLearners: {', '.join(registry.LEARNERS)}. Name one to see its keys."
        return [key_table("Keys of every learner", RunSettings), learners]
    algorithm = arguments.words[0]
    if not arguments.values.keys() & {"env", "config"}:
        return [
            key_table("Keys of every learner", RunSettings),
            key_table(f"Keys of {algorithm}", registry.learner_module(algorithm).Config),
            "\nAdd env=GAME to see only the keys that apply to it, its options and its preset.",
        ]
    values = {k: v for k, v in arguments.values.items() if k not in vars(HostSettings())}
    keys = Keys.read(algorithm, values).split()
    return _keys_in_force(Run.of(keys.at(keys.points()[0])))


def _keys_in_force(run: Run) -> list[str]:
    game, hidden = str(run.settings.env), {*run.unused, *([] if run.has_preset else ["preset"])}

    def lines(record: Any, common: Collection[bool], prefix: str = "") -> list[str]:
        names = [x.name for x in declared(record) if x.metadata.get("common", False) in common]
        only = [name for name in names if prefix + name not in hidden]
        return key_lines(record, prefix, only)

    tables = {
        "Keys that most runs need": lines(run.settings, [True]) + lines(run.config, [True]),
        f"Options of {game}": lines(run.env, [True, False], "env."),
        f"Other keys of {run.algorithm}": lines(run.config, [False]),
        "Other keys of every learner": lines(run.settings, [False]),
    }
    presets = f"Presets: {', '.join(preset_names(registry.preset_file(game, run.algorithm)))}."
    if not run.has_preset:
        presets = f"{game} has no preset for {run.algorithm}, so these are general defaults."
    return [
        *("\n".join([f"\n{title}:", *rows]) for title, rows in tables.items() if rows),
        f"\n{presets}",
        "Keys without an effect under these settings are left out. Without env=, all are shown.",
        *run.refusals.values(),
    ]
