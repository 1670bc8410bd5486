"""The commands `adapt`, `transfer` and `distance`, which test a trained run of `modular`."""

import concurrent.futures
import contextlib
import dataclasses
import functools
import json
import os
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from .. import registry
from .._display import plots
from ..capabilities import Conventional, require
from ..errors import UserError
from ..runner.display import Display
from ..runner.machine import enable_compile_cache
from ..runner.program import LATER, seed_key
from ..runner.run import Run, RunSettings, resolve
from ..runner.stopping import Interrupted, deferred_signals
from ..settings import setting, spell, user_path, values_of
from ..statistics import Estimate
from .arguments import Arguments, Command

if TYPE_CHECKING:
    from ..runner.folder import RunFolder

T = TypeVar("T")

_command = functools.partial(Command, no_words="name the folder of a run of modular.", max_words=1)
# The keys that have no effect after training, with the reasons.
_UNUSED = dict.fromkeys(values_of(RunSettings()), "it belongs to the training of a run") | {
    "variant": "the trained network decides it",
    "inner_lr": "only the training of maml has an inner step",
}
_UNUSED_BY_ADAPT = {
    **dict.fromkeys(("steps", "transfer_updates"), "adapt_updates sets its length"),
    "regularizer": "it has no regulariser",
}
_UNUSED_BY_TRANSFER = {
    **dict.fromkeys(("steps", "adapt_updates"), "transfer_updates sets its length"),
    "adapt_games": "its key is games",
    "adapt_epochs": "its key is epochs",
    "freeze": "each of its stages freezes what it must",
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """The keys that `adapt` and `transfer` share."""

    eval_games: int = setting(1000, "Games with each partner in a score", low=1, high=100_000)
    seed: int = setting(0, "Decides the new weights and the games", low=0, high=2**31 - 1)
    out: str | None = setting(None, "A new or empty folder for the results; none: one under runs/")


@dataclasses.dataclass(frozen=True, kw_only=True)
class AdaptSettings(Settings):
    eval_games: int = setting(200, "Games with each partner in a score", low=1, high=100_000)
    partners: tuple[str, ...] = setting(("hand-made-test",), "The new partners")
    scratch: bool = setting(False, "Start from a new network, in place of the trained one")
    optimal_mask: bool = setting(False, "An oracle allows only actions that can be optimal")


@_command("jaxmarl-coop adapt RUN [key=value ...] [--json]", AdaptSettings, passes_on="")
def adapt(settings: AdaptSettings, arguments: Arguments) -> dict[str, Any]:
    """Train a copy of each seed of a modular run with each new partner, all at once.

    It scores them after every update, and writes adapt.json, curve.png and the adapted policies.
    A key of modular that bears on adapting, such as adapt_updates or freeze, overrides the run's.
    """
    from .._io.policy_file import FILE_NAME, save_policy  # Not above: these import flax.
    from ..evaluation.players import players
    from ..runner.folder import RunFolder

    trained, seeds, policies = _read_run(settings, arguments, _UNUSED_BY_ADAPT)
    for name in arguments.values.keys() & {"games", "epochs"}:
        if getattr(trained.config, f"adapt_{name}"):
            raise UserError(f"{name} would have no effect here: adapt_{name} takes its place.")
    env: Any = trained.env
    if settings.optimal_mask:
        env = require(env, Conventional, "optimal_mask").with_optimal_mask()
    folder, partners = RunFolder.new(settings.out, "adapt"), players(settings.partners, env)
    key, games = seed_key(settings.seed, LATER), settings.eval_games
    given = env, trained.config, policies, partners, key, games, settings.scratch
    work = functools.partial(registry.learner_module("modular").adapt, *given)
    with _run_to_end(work, folder, arguments) as result:
        curves = result.scores.mean(axis=1)
        means = {"start": curves[:, 0], "curve": curves.mean(axis=1), "end": curves[:, -1]}
        data = _report_means(means, seeds, arguments) | {"out": str(folder.path)}
        data |= {"steps": result.steps.tolist(), "scores": result.scores.tolist()}
        for seed, row in zip(seeds, result.policies, strict=True):
            for number, policy in enumerate(row):
                save_policy(policy, folder.path / f"seed-{seed}" / f"partner-{number}" / FILE_NAME)
        panel = {str(trained.settings.env): {"adapted": (result.steps, curves)}}
        folder.write_file("curve.png", plots.mean_curves(panel))
        folder.write_file("adapt.json", json.dumps(data).encode())
    return data


@_command("jaxmarl-coop transfer RUN [key=value ...] [--json]", Settings, passes_on="")
def transfer(settings: Settings, arguments: Arguments) -> dict[str, Any]:
    """Move the task module of a modular run to the inverted task.

    It is scored there with the training partners, whom it has met only on the original task.
    It writes transfer.json and the joined policies.
    A key of modular that bears on transfer, such as transfer_updates, overrides the run's.
    """
    from .._io.policy_file import FILE_NAME, save_policy  # Not above: these import flax.
    from ..runner.folder import RunFolder

    trained, seeds, policies = _read_run(settings, arguments, _UNUSED_BY_TRANSFER)
    folder, key = RunFolder.new(settings.out, "transfer"), seed_key(settings.seed, LATER)
    given = trained.env, trained.config, policies, key, settings.eval_games
    work = functools.partial(registry.learner_module("modular").transfer, *given)
    with _run_to_end(work, folder, arguments) as result:
        scores = result._asdict()
        joined = scores.pop("policies")
        data = _report_means(scores, seeds, arguments) | {"out": str(folder.path)}
        for seed, policy in zip(seeds, joined, strict=True):
            save_policy(policy, folder.path / f"seed-{seed}" / FILE_NAME)
        folder.write_file("transfer.json", json.dumps(data).encode())
    return data


@_command("jaxmarl-coop distance RUN [--json]")
def distance(settings: Any, arguments: Arguments) -> dict[str, Any]:
    """Measure the L1 distance, from 0 to 2, between the task module and the true marginal."""
    _, seeds, policies = _read_run(settings, arguments, {})
    distances = np.array(list(map(registry.learner_module("modular").distance, policies)))
    return _report_means({"distance": distances}, seeds, arguments)


def _read_run(
    settings: Any, arguments: Arguments, unused: Mapping[str, str]
) -> tuple[Run, list[int], list[Any]]:
    """Return the named run, its seeds that have a policy, and those policies.

    Keys that are not among `settings` change the run. `unused` maps refused keys to the reasons.
    """
    from .._io.policy_file import load_policy, seed_folders  # Not above: these import flax.
    from ..runner.folder import CONFIG

    path, own = user_path(arguments.words[0]), values_of(settings)
    rest = {key: value for key, value in arguments.values.items() if key not in own}
    for key in rest:
        if why := unused.get(key) or _UNUSED.get(key):
            raise UserError(f"{key} would have no effect here: {why}. Leave it out.")
    one_seed = path.name.startswith("seed-") and not (path / CONFIG).is_file()
    if not (file := (path.parent if one_seed else path) / CONFIG).is_file():
        raise UserError(f"{path} is not a run folder: it has no {CONFIG}.")
    enable_compile_cache()
    run, folders = resolve("modular", rest | {"config": str(file)}), seed_folders(path) or [path]
    policies = [load_policy(folder) for folder in folders]
    numbers = [folder.name.removeprefix("seed-") for folder in folders]
    seeds = [int(x) if x.isdecimal() and len(run.seeds) > 1 else run.seeds[0] for x in numbers]
    if not one_seed and (missing := [seed for seed in run.seeds if seed not in seeds]):
        Display(arguments.stream).say(
            f"The seeds {spell(missing)} diverged or have no policy yet, so these are the others."
        )
    return run, seeds, policies


@contextlib.contextmanager
def _run_to_end(work: Callable[[], T], folder: "RunFolder", arguments: Arguments) -> Iterator[T]:
    """Yield the result of `work`, for the caller to save. A signal takes effect after that.

    The work is compiled programs with no checkpoint, so stopping sooner would lose it all.
    """
    say = Display(arguments.stream).say
    with deferred_signals() as signals:
        # The work runs in a thread, so that this one is free to answer a signal.
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            future = pool.submit(work)
            while not signals and not future.done():
                concurrent.futures.wait([future], 0.1)
            if signals:
                say(f"Stopping once the results are saved. To drop them: kill -9 {os.getpid()}")
        result = future.result()
        with folder.claimed():
            yield result
        if signals:
            raise Interrupted(f"Stopped, with all results saved in {folder.path}", signals[0])
    say(f"Saved in {folder.path}")


def _report_means(
    figures: Mapping[str, np.ndarray], seeds: list[int], arguments: Arguments
) -> dict[str, Any]:
    """Print and return the mean of each float[seeds] figure, with its interval over seeds."""
    data: dict[str, Any] = {"seeds": seeds}
    for name, by_seed in figures.items():
        estimate = Estimate.over_seeds(by_seed)
        Display(arguments.stream).say(f"{name:10} {estimate.text(3)}")
        data[name] = dataclasses.asdict(estimate) | {"by_seed": by_seed.tolist()}
    return data
