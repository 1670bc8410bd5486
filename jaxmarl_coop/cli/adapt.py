"""The `adapt` command, which trains a run of `modular` with new partners."""

import dataclasses
import functools
import json
from typing import Any

from .._display import plots
from ..capabilities import Conventional, require
from ..errors import UserError
from ..runner.program import LATER, seed_key
from ..settings import setting
from . import _modular
from .arguments import Arguments, Command

_UNUSED = {
    **dict.fromkeys(("steps", "transfer_updates"), "adapt_updates sets its length"),
    "regularizer": "it has no regulariser",
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(_modular.Settings):
    eval_games: int = setting(200, "Games with each partner in a score", low=1, high=100_000)
    partners: tuple[str, ...] = setting(("hand-made-test",), "The new partners")
    scratch: bool = setting(False, "Start from a new network, in place of the trained one")
    optimal_mask: bool = setting(False, "An oracle allows only actions that can be optimal")


@Command(
    "jaxmarl-coop adapt RUN [key=value ...] [--json]",
    Settings,
    passes_on="",
    no_words=_modular.NO_RUN,
    max_words=1,
)
def run(settings: Settings, arguments: Arguments) -> dict[str, Any]:
    """Train a copy of each seed of a modular run with each new partner, all at once.

    It scores them after every update, and writes adapt.json, curve.png and the adapted policies.
    A key of modular that bears on adapting, such as adapt_updates or freeze, overrides the run's.
    """
    from .._io.policy_file import FILE_NAME, save_policy  # Not above: these import flax.
    from ..evaluation.players import players
    from ..runner.folder import RunFolder

    trained, seeds, policies = _modular.read_run(settings, arguments, _UNUSED)
    for name in arguments.values.keys() & {"games", "epochs"}:
        if getattr(trained.config, f"adapt_{name}"):
            raise UserError(f"{name} would have no effect here: adapt_{name} takes its place.")
    env: Any = trained.env
    if settings.optimal_mask:
        env = require(env, Conventional, "optimal_mask").with_optimal_mask()
    folder, partners = RunFolder.new(settings.out, "adapt"), players(settings.partners, env)
    key, games = seed_key(settings.seed, LATER), settings.eval_games
    given = env, trained.config, policies, partners, key, games, settings.scratch
    work = functools.partial(_modular.learner().adapt, *given)
    with _modular.run_to_end(work, folder, arguments) as result:
        curves = result.scores.mean(axis=1)
        means = {"start": curves[:, 0], "curve": curves.mean(axis=1), "end": curves[:, -1]}
        data = _modular.report_means(means, seeds, arguments) | {"out": str(folder.path)}
        data |= {"steps": result.steps.tolist(), "scores": result.scores.tolist()}
        for seed, row in zip(seeds, result.policies, strict=True):
            for number, policy in enumerate(row):
                save_policy(policy, folder.path / f"seed-{seed}" / f"partner-{number}" / FILE_NAME)
        panel = {str(trained.settings.env): {"adapted": (result.steps, curves)}}
        folder.write_file("curve.png", plots.mean_curves(panel))
        folder.write_file("adapt.json", json.dumps(data).encode())
    return data
