"""The settings of the value core."""

import dataclasses

from jaxmarl_coop.errors import UserError
from jaxmarl_coop.learner import LearnerConfig
from jaxmarl_coop.settings import setting

_MOST = 2**30  # Sizes index with 32-bit integers.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(LearnerConfig):
    """General defaults, for any game with discrete actions; presets refine them.

    `batch_size`, `capacity` and `warmup` count one seat's sequences. VDN keeps all seats of a game
    in one sequence, so it holds that many times fewer.
    """

    method: str = setting(
        "iql", "Learn each seat's value alone, or the sum over seats", choices=("iql", "vdn")
    )
    stepping: str = setting(
        "auto",
        "Who runs the network on a turn; auto: the mover for IQL in a turn-based game, else all",
        choices=("auto", "mover", "all"),
    )

    net: str = setting("lstm", "The network", choices=("lstm", "publ-lstm", "ffwd", "equivariant"))
    width: int = setting(64, "Units in each hidden layer", low=1, high=2**16)
    layers: int = setting(1, "LSTM layers (lstm, publ-lstm)", low=1, high=16)
    row_width: int = setting(64, "Units for each row (equivariant)", low=1, high=2**16)
    memory_width: int = setting(32, "Gated memory units (equivariant)", low=1, high=2**16)

    games: int = setting(64, "Games played side by side", low=1, high=_MOST)
    rollout_length: int = setting(16, "Steps of each game in one update", low=1, high=2**16)
    gradient_steps: int = setting(4, "Batches learned from in one update", low=1, high=2**16)
    batch_size: int = setting(32, "Sequences in a batch", low=1, high=_MOST)

    sequences: str = setting(
        "windows",
        "Store each rollout with its starting memory, or whole padded episodes",
        choices=("windows", "episodes"),
    )
    capacity: int = setting(4096, "Sequences kept for replay", low=1, high=_MOST)
    warmup: int = setting(128, "Sequences stored before learning starts", low=0, traced=True)
    initial_priority: str = setting(
        "largest",
        "A new sequence gets the largest stored priority, or that of its own TD errors",
        choices=("largest", "td"),
    )
    priority_exponent: float = setting(
        0.6, "Alpha; 0 samples uniformly", low=0, high=4, traced=True
    )
    importance_exponent: float = setting(
        0.5, "Beta, of the importance weights", low=0, high=1, traced=True
    )
    priority_mix: float = setting(
        0.9, "Eta: the largest TD error's share of a priority", low=0, high=1, traced=True
    )

    gamma: float = setting(0.99, "Discount per step", low=0, high=1, traced=True)
    n_step: int = setting(3, "Rewards added up before bootstrapping", low=1, high=256)
    huber_delta: float = setting(
        1.0, "TD error above which the loss is linear, not squared", low=1e-6, traced=True
    )
    target_period: int = setting(
        1, "Gradient steps between moves of the target network", low=1, high=_MOST
    )
    target_rate: float = setting(
        0.02, "How far the target network moves; 1 is a copy", low=0, high=1, traced=True
    )
    optimizer: str = setting("adam", "The optimiser", choices=("adam", "muon"))
    lr: float = setting(2e-3, "Learning rate at the start", low=0, traced=True)
    lr_end: float = setting(
        0.01, "The share of lr left at the end of a linear fall", low=0, high=1, traced=True
    )
    adam_eps: float = setting(1e-8, "Adam's epsilon", low=1e-30)
    weight_decay: float = setting(0.0, "Decoupled weight decay", low=0, traced=True)
    grad_clip: float = setting(1.0, "Largest global gradient norm", low=1e-12, traced=True)

    epsilon: float = setting(0.3, "Top of the epsilon ladder", low=0, high=1, traced=True)
    epsilon_alpha: float = setting(
        2.0, "The ladder falls to epsilon^(1 + epsilon_alpha)", low=0, traced=True
    )
    levels: int = setting(80, "Rungs of the epsilon and temperature ladders", low=1, high=2**16)
    epsilons: tuple[float, ...] = setting((), "A list in place of the ladder", low=0, high=1)
    epsilon_per: str = setting(
        "game",
        "Each game keeps one rung, or each seat draws one at every reset",
        choices=("game", "seat"),
    )
    epsilon_boost: float = setting(
        0.3, "Added to every epsilon at the start", low=0, high=1, traced=True
    )
    boost_end: float = setting(
        0.05, "Share of the run over which the boost fades", low=0, high=1, traced=True
    )
    boltzmann: bool = setting(False, "Sample from a softmax, at a temperature drawn for each seat")
    max_temperature: float = setting(0.1, "Top of the temperature ladder", low=1e-6)
    min_temperature: float = setting(0.001, "Bottom of the temperature ladder", low=1e-6)
    temperatures: tuple[float, ...] = setting(
        (), "A list in place of that ladder; turns Boltzmann play on", low=1e-6
    )

    sad: bool = setting(False, "Show every seat the greedy move beside the executed one")
    hide_action: bool = setting(False, "Leave the last move out of the observation")
    other_play: bool = setting(False, "Each seat sees each game through a random symmetry")
    aux_weight: float = setting(0.0, "Weight of the auxiliary loss on the game's labels", low=0)
    aux_labels: str | None = setting(None, "Which kind of label; none: the game's first")
    penalty_start: float = setting(
        0.0, "Share of the run before the game's penalty begins", low=0, high=1, traced=True
    )
    penalty_end: float = setting(
        0.0, "Share of the run from which it applies in full", low=0, high=1, traced=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for smaller, larger in (
            ("batch_size", "capacity"),
            ("warmup", "capacity"),
            ("penalty_start", "penalty_end"),
            ("min_temperature", "max_temperature"),
        ):
            low, high = getattr(self, smaller), getattr(self, larger)
            if low > high:
                raise UserError(f"{smaller}={low} must not exceed {larger}={high}.")
        if self.method == "vdn" and self.stepping == "mover":
            raise UserError("method=vdn sums the values of all seats, so it needs stepping=all.")

    @property
    def samples_softmax(self) -> bool:
        """Whether play is Boltzmann."""
        return self.boltzmann or bool(self.temperatures)
