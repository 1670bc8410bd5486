"""The settings of the Q-learners."""

import dataclasses
from typing import Any

from jaxmarl_coop.errors import UserError
from jaxmarl_coop.settings import setting
from jaxmarl_coop.settings.conditions import Condition, above, capability, one_of, with_conditions

from ..core.config import (
    GLOBAL_STATE,
    MINIBATCHES,
    MOST,
    CoreConfig,
    MinibatchConfig,
    PrivilegedConfig,
)
from ..core.network_config import HEADS, ONE_NETWORK, WIDEST

_QMIX = one_of("method", "qmix")
_NO_MIXER = one_of("method", "iql")
_LADDER = one_of("epsilons", ()).suggesting("epsilons")
_NO_LIST = one_of("temperatures", ()).suggesting("temperatures")
_TEMPERATURE_LADDER = _NO_LIST, one_of("boltzmann", True)
_SEVERAL_STEPS = Condition(
    "rollout_length above 1, where sequences=rows",
    lambda run: run.rollout_length > 1 or run.sequences != "rows",
    harmless=(1,),
)
_PRIORITIES = above("priority_exponent")


def _epsilon_falls(run: Any) -> bool:
    return not run.epsilons and 0 < run.epsilon < 1 and run.epsilon_alpha > 0


SOME_LADDER = Condition(
    "a ladder that falls: boltzmann=true with temperatures=[], or else epsilons=[] with epsilon "
    "between 0 and 1 and epsilon_alpha above 0",
    lambda run: (run.boltzmann and not run.temperatures) or _epsilon_falls(run),
)


@with_conditions(
    **ONE_NETWORK,
    sizes_per_seat=_NO_MIXER,
    state=(_QMIX, GLOBAL_STATE),
    privileged_width=one_of("method", "iql", "vdn"),
)
@dataclasses.dataclass(frozen=True, kw_only=True)
class QConfig(PrivilegedConfig, CoreConfig):
    """These are the settings that every Q-learner has."""

    method: str = setting(
        "iql",
        "The mixer: none (iql), the sum of the seats' values (vdn), or a network of them",
        choices=("iql", "vdn", "qmix"),
        common=True,
    )
    mixer_width: int = setting(32, "Units of the mixing network", low=1, high=WIDEST, applies=_QMIX)
    dueling: bool = setting(True, "Learn the state's value and the actions' advantages apart")
    huber_delta: float = setting(
        1.0, "TD error above which the loss is linear, not squared", low=1e-6, traced=True
    )

    epsilon: float = setting(
        0.3, "Top of the epsilon ladder", low=0, high=1, traced=True, applies=_LADDER, common=True
    )
    epsilon_alpha: float = setting(
        2.0,
        "The ladder falls to epsilon^(1 + epsilon_alpha)",
        low=0,
        traced=True,
        applies=(
            _LADDER,
            Condition("epsilon above 0 and under 1", lambda run: 0 < run.epsilon < 1),
        ),
    )
    levels: int = setting(
        80, "Rungs of the epsilon and temperature ladders", low=1, high=WIDEST, applies=SOME_LADDER
    )
    epsilons: tuple[float, ...] = setting(
        (), "A list in place of the epsilon ladder", low=0, high=1
    )
    epsilon_per: str = setting(
        "game",
        "Each game keeps one rung, or each seat draws one at every reset",
        choices=("game", "seat"),
        applies=Condition(
            "more than one epsilon, on the ladder or in epsilons",
            lambda run: len(run.epsilons) > 1 or _epsilon_falls(run),
            kept=True,
        ),
    )
    epsilon_boost: float = setting(
        0.3, "Added to every epsilon at the start", low=0, high=1, traced=True
    )
    boost_end: float = setting(
        0.05,
        "Share of the run over which the boost fades",
        low=0,
        high=1,
        traced=True,
        applies=above("epsilon_boost"),
    )
    boltzmann: bool = setting(
        False,
        "Sample from a softmax, at a temperature drawn for each seat",
        applies=dataclasses.replace(_NO_LIST, harmless=(True,)),
    )
    max_temperature: float = setting(
        0.1, "Top of the temperature ladder", low=1e-6, applies=_TEMPERATURE_LADDER
    )
    min_temperature: float = setting(
        0.001, "Bottom of the temperature ladder", low=1e-6, applies=_TEMPERATURE_LADDER
    )
    temperatures: tuple[float, ...] = setting(
        (), "A list in place of the temperature ladder; turns Boltzmann play on", low=1e-6
    )
    temperature_end: float = setting(
        1.0,
        "The share of every temperature left at the end of a linear fall",
        low=1e-3,
        high=1,
        traced=True,
        applies=Condition("boltzmann=true, or temperatures", lambda run: run.samples_softmax),
    )
    sad: bool = setting(
        False,
        "Show every seat the greedy move beside the executed one",
        applies=capability("ShowsSecondMove", "a way to show a second, unplayed move"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_order("min_temperature", "max_temperature")
        if self.method != "iql" and self.stepping == "mover":
            raise UserError(
                f"method={self.method} joins the values of all seats, so it needs stepping=all."
            )

    @property
    def ladder_rungs(self) -> int:
        """Return the length of the epsilon and temperature ladders."""
        return self.levels

    @property
    def samples_softmax(self) -> bool:
        """Say whether a seat samples from a softmax, in place of playing its best action."""
        return self.boltzmann or bool(self.temperatures)


@with_conditions(sizes_per_seat=MINIBATCHES)
@dataclasses.dataclass(frozen=True, kw_only=True)
class OnlineConfig(MinibatchConfig, QConfig):
    """These are the settings of Q-learning with no replay and no target network."""

    family = "pqn"

    q_lambda: float = setting(0.8, "Lambda, of the Q(lambda) returns", low=0, high=1, traced=True)


@with_conditions(huber_delta=one_of("atoms", 0), privileged_width=one_of("atoms", 0))
@dataclasses.dataclass(frozen=True, kw_only=True)
class ReplayConfig(QConfig):
    """These are the settings of Q-learning from replay.

    `batch_size`, `capacity` and `warmup` count one seat's sequences. A mixer keeps all seats of a
    game in one sequence, so it holds that many times fewer.
    """

    family = "r2d2"

    gradient_steps: int = setting(4, "Batches learned from in one update", low=1, high=WIDEST)
    batch_size: int = setting(32, "Sequences in a batch", low=1, high=MOST, common=True)
    sequences: str = setting(
        "windows",
        "Store each rollout with its starting memory, whole padded episodes, or single rows",
        choices=("windows", "episodes", "rows"),
    )
    capacity: int = setting(4096, "Sequences kept for replay", low=1, high=MOST)
    warmup: int = setting(128, "Sequences stored before learning starts", low=0, traced=True)
    initial_priority: str = setting(
        "largest",
        "A new sequence gets the largest stored priority, or that of its TD errors: by the acting "
        "networks (td), or by the values seen in play (acting)",
        choices=("largest", "td", "acting"),
        applies=_PRIORITIES,
    )
    priority_exponent: float = setting(
        0.6, "Alpha; 0 samples uniformly", low=0, high=4, traced=True
    )
    importance_exponent: float = setting(
        0.5, "Beta, of the importance weights", low=0, high=1, traced=True, applies=_PRIORITIES
    )
    importance_scale: str = setting(
        "batch",
        "Where the weight that counts as 1 is the largest",
        choices=("batch", "buffer"),
        applies=(_PRIORITIES, above("importance_exponent")),
    )
    priority_mix: float = setting(
        0.9,
        "Eta: the largest TD error's share of a priority",
        low=0,
        high=1,
        traced=True,
        applies=(_PRIORITIES, one_of("sequences", "windows", "episodes")),
    )

    n_step: int = setting(
        3, "Rewards added up before bootstrapping", low=1, high=256, applies=_SEVERAL_STEPS
    )
    double: bool = setting(True, "The online network picks the action that the target one values")
    target_period: int = setting(
        1, "Gradient steps between moves of the target network", low=1, high=MOST
    )
    target_rate: float = setting(
        0.02, "How far the target network moves; 1 is a copy", low=0, high=1, traced=True
    )
    acting_period: int = setting(
        1, "Updates between renewals of the copy that acts", low=1, high=MOST
    )
    atoms: int = setting(
        0,
        "Atoms of a categorical value; 0: a plain one",
        low=0,
        high=1024,
        applies=(HEADS, _NO_MIXER),
    )
    value_min: float = setting(-10.0, "The lowest atom", applies=above("atoms"))
    value_max: float = setting(10.0, "The highest atom", applies=above("atoms"))
    noisy: float = setting(
        0.0, "First spread of the heads' noisy weights; 0: none", low=0, applies=HEADS
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_order("batch_size", "capacity")
        self._check_order("warmup", "capacity")
        if self.initial_priority == "acting" and (self.sequences == "episodes" or self.atoms):
            raise UserError(
                "initial_priority=acting needs sequences=rows or windows, and atoms=0. Try td."
            )
        for name in ("atoms", "noisy"):
            if getattr(self, name) and not self.our_heads:
                raise UserError(f"{name} needs {HEADS.needs}. For net={self.net}, set {name}=0.")
        if self.atoms and self.method != "iql":
            raise UserError(
                f"method={self.method} mixes plain values, not categorical ones. Set atoms=0."
            )
        if self.atoms == 1 or self.value_min >= self.value_max:
            raise UserError(
                "a categorical value needs at least two atoms, and value_min below value_max; "
                f"not atoms={self.atoms} from {self.value_min} to {self.value_max}."
            )

    @property
    def heads(self) -> dict[str, Any]:
        """Return the fields that noisy layers and a categorical value ask of the network."""
        atoms = {"atoms": self.atoms, "support": (self.value_min, self.value_max)}
        return {"noisy": self.noisy, **(atoms if self.atoms else {})}
