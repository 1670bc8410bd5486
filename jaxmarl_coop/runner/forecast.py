"""The speed of a run and its time to go, estimated from what this command has timed."""

from .evaluators import Evaluator, Evaluators


class Forecast:
    """A Forecast times the work that is typical of the rest, so neither compiling nor warm-up.

    The run has `total` updates, and `later_batches` batches of seeds wait for this one to end.
    """

    def __init__(
        self, evaluators: Evaluators, reports: int, total: int, later_batches: float
    ) -> None:
        self._evaluators, self._reports, self._total = evaluators, min(reports, total), total
        self._later_batches = later_batches
        self._learning, self._updates, self._training_seconds = False, 0, 0.0
        self._compiled: set[int] = set()
        self._rounds, self._evaluating_seconds = 0, 0.0

    def trained(self, updates: int, seconds: float, learning: bool) -> None:
        """Note a compiled call. The first that learns may have spent most of its time waiting."""
        if self._learning:
            self._updates += updates
            self._training_seconds += seconds
        self._learning |= learning

    def evaluated(self, evaluator: Evaluator, seconds: float) -> None:
        """Note one seed's evaluation. The first of each learner compiles."""
        if id(evaluator.learner) in self._compiled:
            self._rounds += evaluator.rounds
            self._evaluating_seconds += seconds
        self._compiled.add(id(evaluator.learner))

    @property
    def updates_per_second(self) -> float | None:
        """The speed of training, or None until learning has been timed."""
        return self._updates / self._training_seconds if self._updates else None

    def other_seconds(self, done: int, seeds: int) -> float | None:
        """Return the time to go after `done` updates, beyond the training of these `seeds`.

        That is their evaluations, and all work of later batches. It is None until both are timed.
        """
        if not (self._rounds and (speed := self.updates_per_second)):
            return None
        round_seconds = seeds * self._evaluating_seconds / self._rounds
        whole = self._total / speed + self._rounds_after(0) * round_seconds
        return self._rounds_after(done) * round_seconds + self._later_batches * whole

    def _rounds_after(self, done: int) -> int:
        evaluators, reports = self._evaluators, self._reports - done * self._reports // self._total
        last = evaluators.of_report(end=True)
        ending = {x.name: x.rounds for x in (last, *evaluators.of_kept)}
        if not reports:
            del ending[last.name]
        return max(reports - 1, 0) * evaluators.report.rounds + sum(ending.values())
