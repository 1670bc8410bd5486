"""The `distance` command, which measures the task module of a run of `modular`."""

from typing import Any

import numpy as np

from ._modular import NO_RUN, learner, read_run, report_means
from .arguments import Arguments, Command


@Command("jaxmarl-coop distance RUN [--json]", no_words=NO_RUN, max_words=1)
def run(settings: Any, arguments: Arguments) -> dict[str, Any]:
    """Measure the L1 distance, from 0 to 2, between the task module and the true marginal."""
    _, seeds, policies = read_run(settings, arguments, {})
    distances = np.array(list(map(learner().distance, policies)))
    return report_means({"distance": distances}, seeds, arguments)
