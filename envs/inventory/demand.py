"""Customer demand: distributions and recorded histories, and drawing from all of them at once."""

import dataclasses
import functools
import hashlib
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_coop.errors import UserError

MAX_QUANTITY = 10**6
MAX_VALUES = 2**22  # in all tables of distributions, and again in all histories
_REACH = 8  # Standard deviations; what lies further is too rare for 32 random bits.


@dataclasses.dataclass(frozen=True)
class Distribution:
    """A Distribution gives independent demand in each period.

    The parameters are (mean,) for `poisson`, (mean, sd) for `negative_binomial` and `normal`,
    (low, high) for `uniform`, and (n,) for `constant`.
    """

    kind: str
    parameters: tuple[float, ...]

    def __post_init__(self) -> None:
        first, last = self.parameters[0], self.parameters[-1]
        if self.kind == "uniform" and first > last:
            raise UserError(f"uniform is [low, high], and {first:g} exceeds {last:g}.")
        if self.kind == "negative_binomial" and not 0 < first < last**2:
            raise UserError(
                "negative_binomial needs a mean above 0, and sd squared above the mean. "
                "For less spread, use poisson or normal."
            )
        if self.span[1] > MAX_QUANTITY:
            raise UserError(
                f"this {self.kind} demand can exceed {MAX_QUANTITY:,} units a period, the limit. "
                "Count in larger units, such as cases."
            )

    @property
    def span(self) -> tuple[int, int]:
        """The least and the largest value that is ever drawn."""
        mean, last = self.parameters[0], self.parameters[-1]
        if self.kind in ("uniform", "constant") or not last:
            return round(mean), round(max(mean, last))
        sd = math.sqrt(mean) if self.kind == "poisson" else last
        tail = 0 if self.kind == "normal" else 24 * sd**2 / mean
        return max(math.floor(mean - _REACH * sd), 0), math.ceil(mean + _REACH * sd + tail)

    @functools.cached_property
    def cumulative(self) -> np.ndarray:
        """The cumulative probability of each value of the span, as float[values]."""
        (low, high), mean, last = self.span, self.parameters[0], self.parameters[-1]
        values = np.arange(low, high + 1)
        if low == high or self.kind == "uniform":
            return (values - low + 1) / len(values)
        if self.kind == "normal":
            chances = np.vectorize(math.erfc)((mean - values - 0.5) / (last * math.sqrt(2)))
            return chances / chances[-1]
        # This is the ratio of each probability to the one before it.
        ratio = mean / values[1:]
        if self.kind == "negative_binomial":
            successes = mean**2 / (last**2 - mean)
            ratio = (values[1:] - 1 + successes) / values[1:] * (1 - mean / last**2)
        logs = np.append(0, np.cumsum(np.log(ratio)))
        chances = np.cumsum(np.exp(logs - logs.max()))
        return chances / chances[-1]

    def moments(self) -> tuple[float, float]:
        """Return the mean and the variance."""
        chances = np.diff(self.cumulative, prepend=0)
        values = self.span[0] + np.arange(len(chances))
        mean = float(chances @ values)
        return mean, float(chances @ (values - mean) ** 2)


@dataclasses.dataclass(frozen=True)
class History:
    """A History is one column of recorded demand. Those of one `source` use the same rows."""

    source: int
    data: bytes = dataclasses.field(repr=False)  # int32[rows], hashable
    sample: str = "window"
    holdout: float = 0.0
    digest: str = ""  # of `data`, in place of it

    def withheld(self) -> "History":
        """Return this history with a digest in place of its values, as a policy file holds it."""
        digest = self.digest or hashlib.sha256(self.data).hexdigest()
        return dataclasses.replace(self, data=b"", digest=digest)

    @property
    def values(self) -> np.ndarray:
        """The demand in each period, as int32[rows]."""
        if self.digest:
            raise UserError(
                "a policy file does not hold its network's sales history, and this one is not in "
                "a run folder that has it. Name the network file with env.network=FILE, or in "
                "Python play it on make('inventory', network=FILE)."
            )
        return np.frombuffer(self.data, np.int32)

    def rows(self, held_out: bool) -> range:
        """Return the rows for training, or for evaluation. Without a holdout, both are all rows."""
        count = len(self.values)
        first_held = count - round(self.holdout * count)
        return range(first_held, count) if held_out and self.holdout else range(first_held)

    def moments(self) -> tuple[float, float]:
        """Return the mean and the variance of the training rows."""
        values = self.values[: len(self.rows(False))]
        return float(values.mean()), float(values.var())


Demand = Distribution | History


class Sampler:
    """A Sampler draws every retailer's demand with a few array operations, whatever its kind."""

    def __init__(self, demands: Sequence[Demand], horizon: int) -> None:
        self._horizon = horizon
        self._drawn = [d for d in demands if isinstance(d, Distribution)]
        self._columns = [d for d in demands if isinstance(d, History)]
        self.sources = list({column.source: column for column in self._columns}.values())
        kinds = [isinstance(demand, History) for demand in demands]
        self._places = np.argsort(np.argsort(kinds, kind="stable"))
        self.words = len(self._drawn) + len(self.sources)  # the random uint32s that `draw` takes
        recorded = [column.values for column in self._columns if not column.digest]
        peaks = [int(values.max()) for values in recorded] + [d.span[1] for d in self._drawn]
        self.most = sum(peaks)  # the largest total demand of a period
        possible = sum(high - low + 1 for low, high in (d.span for d in set(self._drawn)))
        if (size := max(possible, sum(map(len, recorded)))) > MAX_VALUES:
            raise UserError(
                f"the demands have {size:,} possible or recorded values in all, and the "
                f"limit is {MAX_VALUES:,}. Count in larger units, or use fewer rows."
            )

    def check_windows(self) -> None:
        """Refuse a horizon that is longer than the rows from which its windows are taken."""
        for source in (source for source in self.sources if source.sample == "window"):
            for held_out, use in ((False, "training"), (True, "evaluation")):
                if (rows := len(source.rows(held_out))) < self._horizon:
                    raise UserError(
                        f"horizon={self._horizon} is longer than the {rows} rows that a sales "
                        f"history has for {use}."
                    )

    def independent_runs(self, periods: int, held_out: bool) -> tuple[float, float] | None:
        """Return how many independent runs the scarcest history is worth, and their freedom.

        A run is the last `periods` of an episode. The mean of any number of episodes is as certain
        as that of so many independent runs, whose spread is known with so many degrees of freedom.
        Windows follow the method of overlapping batch means. Without a history it returns None.
        """
        found = []
        for source in self.sources:
            rows = len(source.rows(held_out))
            runs = (rows - self._horizon) / periods
            drawn = source.sample == "bootstrap"
            found.append((rows / periods, rows - 1.0) if drawn else (runs, 1.5 * runs))
        return min(found, default=None)

    def start(self, key: Array, held_out: bool) -> Array:
        """Draw the row at which each history's window begins, as int32[sources]."""
        if not self.sources:
            return jnp.zeros(0, jnp.int32)
        first, end = self._bounds(held_out)
        return jax.random.randint(key, first.shape, first, end - self._horizon + 1)

    def draw(self, words: Array, rows: Array, held_out: bool) -> Array:
        """Return int32[retailers] demand, from uint32[words] and each window's current row."""
        parts = []
        if self._drawn:
            parts.append(self._from_tables(words[: len(self._drawn)]))
        if self.sources:
            first, end = self._bounds(held_out)
            anywhere = (words[len(self._drawn) :] % np.uint32(end - first)).astype(jnp.int32)
            windows = np.array([source.sample == "window" for source in self.sources])
            rows = jnp.where(windows, jnp.minimum(rows, end - 1), first + anywhere)
            numbers = {source.source: number for number, source in enumerate(self.sources)}
            own = rows[np.array([numbers[column.source] for column in self._columns])]
            values, starts = _end_to_end([column.values for column in self._columns])
            parts.append(jnp.asarray(values)[starts + own])
        return parts[0] if len(parts) == 1 else jnp.concatenate(parts)[self._places]

    def _bounds(self, held_out: bool) -> np.ndarray:
        rows = [source.rows(held_out) for source in self.sources]
        return np.array([(own.start, own.stop) for own in rows], np.int32).T

    def _from_tables(self, words: Array) -> Array:
        """Invert each distribution by binary search, as `jax.random.poisson` loops slowly."""
        tables = {demand: _thresholds(demand) for demand in dict.fromkeys(self._drawn)}
        flat, starts = _end_to_end(list(tables.values()))
        start_of = dict(zip(tables, starts, strict=True))
        first = np.array([start_of[demand] for demand in self._drawn], np.int32)
        last = np.array([len(tables[demand]) - 1 for demand in self._drawn], np.int32)
        passed = jnp.zeros(len(first), jnp.int32)
        for bit in reversed(range(int(last.max()).bit_length())):
            at = first + jnp.minimum(passed + (1 << bit) - 1, last)
            passed += (jnp.asarray(flat).at[at].get(mode="promise_in_bounds") < words) << bit
        return passed + np.array([demand.span[0] for demand in self._drawn], np.int32)


def _thresholds(demand: Distribution) -> np.ndarray:
    """Return for each value the largest uint32 word that gives it or a lower one."""
    words = np.round(demand.cumulative * (2**32 - 1)).astype(np.uint32)
    return words[: np.argmax(words) + 1]


def _end_to_end(arrays: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the arrays concatenated, and the index at which each one begins."""
    return np.concatenate(arrays), np.cumsum([0, *map(len, arrays[:-1])], dtype=np.int32)
