"""The settings of the actor-critic core."""

import dataclasses

from jaxmarl_coop.settings import setting

from .._core.config import WIDEST, PassesConfig


@dataclasses.dataclass(frozen=True, kw_only=True)
class ActorCriticConfig(PassesConfig):
    """The defaults are PPO's."""

    learner = "_actor_critic.learner:ActorCriticLearner"

    critic: str = setting(
        "local",
        "The value sees the seat's own observation, or also the whole game",
        choices=("local", "central"),
    )
    critic_hidden: tuple[int, ...] = setting(
        (),
        "Layers of a network of the critic's own; empty: a local one shares the actor's network, "
        "and a central one takes `hidden`",
        low=1,
        high=WIDEST,
    )
    greedy: bool = setting(False, "The saved policy plays its likeliest action, not a sample")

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
    entropy: float = setting(0.01, "Weight of the entropy bonus at the start", low=0, traced=True)
    entropy_end: float = setting(
        0.2, "The share of it left at the end of a linear fall", low=0, high=1, traced=True
    )
    reduction: str = setting("mean", "The loss over a minibatch", choices=("mean", "sum"))

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_depth("critic_hidden")
