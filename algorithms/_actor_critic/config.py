"""The settings of the actor-critic core."""

import dataclasses

from jaxmarl_coop.errors import UserError
from jaxmarl_coop.settings import setting

from .._core.config import WIDEST, PassesConfig


@dataclasses.dataclass(frozen=True, kw_only=True)
class ActorCriticConfig(PassesConfig):
    """The defaults are PPO's."""

    learner = "_actor_critic.learner:ActorCriticLearner"

    critic: str = setting(
        "local",
        "The value sees the seat's own observation, also the whole game, or all seats through "
        "their graph: side by side, or as their mean",
        choices=("local", "central", "graph", "graph-pool"),
    )
    critic_actions: bool = setting(False, "A central critic also sees the other seats' actions")
    graph_hidden: tuple[int, ...] = setting(
        (64, 64, 10), "Units in each layer of a graph critic's convolutions", low=1, high=WIDEST
    )
    graph_edges: str = setting(
        "both", "The directions in which its messages follow an edge", choices=("both", "forward")
    )
    critic_hidden: tuple[int, ...] = setting(
        (),
        "Layers of a network of the critic's own; empty: a local one shares the actor's network, "
        "and any other takes `hidden`",
        low=1,
        high=WIDEST,
    )
    greedy: bool = setting(False, "The saved policy plays its likeliest action, not a sample")
    activation: str = setting("relu", "Of the hidden layers (mlp)", choices=("relu", "tanh"))
    first_weights: str = setting(
        "glorot",
        "How weights start; unit: each unit's have norm 1 (mlp)",
        choices=("glorot", "unit"),
    )
    first_std: float = setting(0.5, "A continuous policy's first spread (mlp)", low=0.01, high=7)
    calibrate: bool = setting(
        False, "Use the game's units for each seat's observations and actions"
    )
    seat_ids: bool = setting(False, "Tell the network its seat")
    team_reward: bool = setting(False, "Every seat learns from the team's reward, not its own")

    estimator: str = setting(
        "gae",
        "Advantages by the values seen in play, or corrected by V-trace at each gradient step",
        choices=("gae", "vtrace"),
    )
    gae_lambda: float = setting(0.95, "Lambda, of the advantage (gae)", low=0, high=1, traced=True)
    standardize: bool = setting(True, "Give each rollout's advantages mean 0 and deviation 1")
    lag: int = setting(0, "How many updates old the acting parameters are", low=0, high=256)

    surrogate: str = setting(
        "clipped",
        "The policy's loss: the clipped probability ratio, or the plain log-probability",
        choices=("clipped", "plain"),
    )
    clip: float = setting(0.2, "How far the ratio may leave 1 (clipped)", low=0, traced=True)
    kl_weight: float = setting(0.0, "First weight of the adaptive KL penalty", low=0, traced=True)
    kl_target: float = setting(0.01, "The KL that the penalty adapts towards", low=0, traced=True)
    value_weight: float = setting(0.5, "Weight of the squared value error", low=0, traced=True)
    value_clip: float = setting(
        0.0, "How far a value may leave the one seen in play; 0: any distance", low=0, traced=True
    )
    value_cap: float = setting(0.0, "The largest squared value error; 0: no cap", low=0)
    value_noise: float = setting(0.0, "Deviation of the noise on every value output", low=0)
    standardize_values: bool = setting(
        False, "Values are learned in units of their targets' running mean and deviation"
    )
    entropy: float = setting(0.01, "Weight of the entropy bonus at the start", low=0, traced=True)
    entropy_end: float = setting(
        0.2, "The share of it left at the end of a linear fall", low=0, high=1, traced=True
    )
    reduction: str = setting("mean", "The loss over a minibatch", choices=("mean", "sum"))

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_depth("critic_hidden")
        self._check_depth("graph_hidden")
        if not self.graph_hidden:
            raise UserError("graph_hidden needs at least one layer.")
        if self.critic_actions and self.state == "global":
            raise UserError(
                "with critic_actions a critic sees observations: leave out state=global."
            )

    @property
    def sees_actions(self) -> bool:
        """Only a central critic can."""
        return self.critic_actions and self.critic == "central"
