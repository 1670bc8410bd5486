"""The `transfer` command, which moves a run of `modular` to the inverted task."""

import functools
import json
from typing import Any

from ..runner.program import LATER, seed_key
from ._modular import NO_RUN, Settings, learner, read_run, report_means, run_to_end
from .arguments import Arguments, Command

_UNUSED = {
    **dict.fromkeys(("steps", "adapt_updates"), "transfer_updates sets its length"),
    "adapt_games": "its key is games",
    "adapt_epochs": "its key is epochs",
    "freeze": "each of its stages freezes what it must",
}


@Command(
    "jaxmarl-coop transfer RUN [key=value ...] [--json]",
    Settings,
    passes_on="",
    no_words=NO_RUN,
    max_words=1,
)
def run(settings: Settings, arguments: Arguments) -> dict[str, Any]:
    """Move the task module of a modular run to the inverted task.

    It is scored there with the training partners, whom it has met only on the original task.
    It writes transfer.json and the joined policies.
    A key of modular that bears on transfer, such as transfer_updates, overrides the run's.
    """
    from .._io.policy_file import FILE_NAME, save_policy  # Not above: these import flax.
    from ..runner.folder import RunFolder

    trained, seeds, policies = read_run(settings, arguments, _UNUSED)
    folder, key = RunFolder.new(settings.out, "transfer"), seed_key(settings.seed, LATER)
    given = trained.env, trained.config, policies, key, settings.eval_games
    with run_to_end(functools.partial(learner().transfer, *given), folder, arguments) as result:
        scores = result._asdict()
        joined = scores.pop("policies")
        data = report_means(scores, seeds, arguments) | {"out": str(folder.path)}
        for seed, policy in zip(seeds, joined, strict=True):
            save_policy(policy, folder.path / f"seed-{seed}" / FILE_NAME)
        folder.write_file("transfer.json", json.dumps(data).encode())
    return data
