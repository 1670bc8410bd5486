"""The settings of the actor-critic learners."""

import dataclasses

from jaxmarl_coop.errors import UserError
from jaxmarl_coop.settings import setting
from jaxmarl_coop.settings.conditions import Condition, above, capability, one_of, with_conditions

from ..core.config import GLOBAL_STATE, MINIBATCHES, CoreConfig, MinibatchConfig, PrivilegedConfig
from ..core.network_config import FRESH, HEADS, WIDEST

_ANY_MLP = Condition(
    "net=mlp or cnn, or a critic with a network of its own",
    lambda run: run.net in ("mlp", "cnn") or run.own_critic,
)
_ANY_HEADS = Condition(
    f"{HEADS.needs}, or a critic with a network of its own",
    lambda run: run.our_heads or run.own_critic,
)
_FIRST_WEIGHTS = Condition(
    "init=none, or a critic with a network of its own",
    lambda run: run.own_critic or run.init is None,
)
_GRAPH = one_of("critic", "graph", "graph-pool").suggesting("critic_hidden")
_CONTINUOUS = Condition("continuous actions", lambda run: not hasattr(run.env.action_spec, "n"))
_OWN_REWARDS = Condition(
    "every seat to step, as with stepping=all; a lone mover always learns from the team's reward",
    lambda run: (
        not run.env.turn_based or run.stepping == "all" or run.independent or run.needs_all_seats
    ),
    harmless=(True,),
)


@with_conditions(
    privileged_width=(one_of("critic", "local"), one_of("critic_hidden", ())),
    sizes_per_seat=MINIBATCHES,
    hidden=Condition(
        "net=mlp or cnn, or a central or graph critic with critic_hidden=[]",
        lambda run: run.net in ("mlp", "cnn") or (run.critic != "local" and not run.critic_hidden),
        ("width",),
    ),
    layer_norm=_ANY_MLP,
    head_gain=(_ANY_HEADS, _FIRST_WEIGHTS),
    state=(
        one_of("critic", "central"),
        Condition(
            "critic_actions=false",
            lambda run: not run.critic_actions,
            harmless=("auto", "observations"),
        ),
        GLOBAL_STATE,
    ),
)
@dataclasses.dataclass(frozen=True, kw_only=True)
class ActorCriticConfig(PrivilegedConfig, MinibatchConfig, CoreConfig):
    """These are the settings of every actor-critic learner, with PPO's defaults."""

    family = "ppo"

    critic: str = setting(
        "local",
        "The value sees the seat's own observation, also the whole game, or all seats through "
        "their graph: side by side, or as their mean",
        choices=("local", "central", "graph", "graph-pool"),
        common=True,
    )
    critic_actions: bool = setting(
        False,
        "A central critic also sees the other seats' actions",
        applies=one_of("critic", "central"),
    )
    graph_hidden: tuple[int, ...] = setting(
        (64, 64, 10),
        "Units in each layer of a graph critic's convolutions",
        low=1,
        high=WIDEST,
        applies=_GRAPH,
    )
    graph_edges: str = setting(
        "both",
        "The directions in which a graph critic's messages follow an edge",
        choices=("both", "forward"),
        applies=_GRAPH.suggesting(),
    )
    critic_hidden: tuple[int, ...] = setting(
        (),
        "Layers of a network of the critic's own; empty: a local one shares the actor's network, "
        "and any other takes `hidden`",
        low=1,
        high=WIDEST,
    )
    greedy: bool = setting(False, "The saved policy plays its likeliest action, not a sample")
    activation: str = setting(
        "relu", "The activation of the hidden layers", choices=("relu", "tanh"), applies=_ANY_HEADS
    )
    first_weights: str = setting(
        "glorot",
        "How weights start; unit: each unit's have norm 1",
        choices=("glorot", "unit"),
        applies=(_ANY_HEADS, _FIRST_WEIGHTS),
    )
    first_std: float = setting(
        0.5,
        "A continuous policy's first spread",
        low=0.01,
        high=7,
        applies=(_CONTINUOUS, HEADS, FRESH),
    )
    calibrate: bool = setting(
        False,
        "Use the game's units for each seat's observations and actions",
        applies=capability("Calibrated", "a calibration of its seats"),
    )
    seat_ids: bool = setting(False, "Tell the network its seat")
    team_reward: bool = setting(
        False, "Every seat learns from the team's reward, not its own", applies=_OWN_REWARDS
    )

    estimator: str = setting(
        "gae",
        "Advantages by the values seen in play, or corrected by V-trace at each gradient step",
        choices=("gae", "vtrace"),
    )
    gae_lambda: float = setting(
        0.95,
        "Lambda, of the advantage",
        low=0,
        high=1,
        traced=True,
        applies=Condition(
            "estimator=gae, or standardize_values=true",
            lambda run: run.estimator == "gae" or run.standardize_values,
        ),
    )
    standardize: bool = setting(True, "Give each rollout's advantages mean 0 and deviation 1")
    lag: int = setting(0, "How many updates old the acting parameters are", low=0, high=256)

    surrogate: str = setting(
        "clipped",
        "The policy's loss: the clipped probability ratio, or the plain log-probability",
        choices=("clipped", "plain"),
    )
    clip: float = setting(
        0.2,
        "How far the ratio may leave 1",
        low=0,
        traced=True,
        applies=one_of("surrogate", "clipped"),
    )
    kl_weight: float = setting(0.0, "First weight of the adaptive KL penalty", low=0, traced=True)
    kl_target: float = setting(
        0.01,
        "The KL that the penalty adapts towards",
        low=0,
        traced=True,
        applies=above("kl_weight"),
    )
    value_weight: float = setting(0.5, "Weight of the squared value error", low=0, traced=True)
    value_clip: float = setting(
        0.0,
        "How far a value may leave the one seen in play; 0: any distance",
        low=0,
        traced=True,
        applies=above("value_weight"),
    )
    value_cap: float = setting(0.0, "The largest squared value error; 0: no cap", low=0)
    value_noise: float = setting(0.0, "Deviation of the noise on every value output", low=0)
    standardize_values: bool = setting(
        False, "Values are learned in units of their targets' running mean and deviation"
    )
    entropy: float = setting(
        0.01, "Weight of the entropy bonus at the start", low=0, traced=True, common=True
    )
    entropy_end: float = setting(
        0.2,
        "The share of entropy left at the end of a linear fall",
        low=0,
        high=1,
        traced=True,
        applies=above("entropy"),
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
    def own_critic(self) -> bool:
        """Say whether the critic is a network of its own, and not a head of the actor's."""
        return self.critic != "local" or bool(self.critic_hidden)

    @property
    def needs_all_seats(self) -> bool:
        """Say whether the critic reads every seat on every step, whatever the game."""
        return self.critic not in ("local", "central") or self.sees_actions

    @property
    def sees_actions(self) -> bool:
        """Say whether the critic sees the other seats' actions, as only a central one can."""
        return self.critic_actions and self.critic == "central"
