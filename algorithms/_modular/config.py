"""The settings of modular policies, and of the protocols that test them."""

import dataclasses
from typing import Any

from jaxmarl_coop.errors import UserError
from jaxmarl_coop.settings import setting
from jaxmarl_coop.settings.conditions import capability, never, one_of, with_conditions

from .._actor_critic.config import ActorCriticConfig
from ..core.config import MOST
from ..core.network_config import WIDEST

# Settings of the core that the modular network has no place for.
_FIXED = (
    *("sharing", "memory", "hidden", "layer_norm", "linear_width", "head_width", "aux_weight"),
    *("critic", "critic_hidden", "activation", "first_weights", "seat_ids", "calibrate", "lag"),
    *("estimator", "standardize_values", "value_noise", "privileged_width"),
)
_SIZES = ("hidden", "linear_width", "head_width", "layers", "row_width", "memory_width")
# These matter only beside other values of the fixed ones.
_DEPENDENT = (
    *("sizes_per_seat", "head_gain", "first_std", "aux_labels"),
    *("state", "critic_actions", "graph_hidden", "graph_edges", "slot_width"),
)
_OWN_NETWORK = "modular has its own network and critic"
_NO_PLACE = {
    **{name: never(_OWN_NETWORK, harmless=(getattr(ActorCriticConfig, name),)) for name in _FIXED},
    **dict.fromkeys(_DEPENDENT, never(_OWN_NETWORK)),
    **dict.fromkeys(_SIZES, never(_OWN_NETWORK, "width", "latent_width")),
}


@with_conditions(**_NO_PLACE)
@dataclasses.dataclass(frozen=True, kw_only=True)
class ModularConfig(ActorCriticConfig):
    """These settings train PPO in one seat, beside frozen partners whose number it knows."""

    family = "modular"
    scored_by = ("partners", "seat")

    net: Any = setting(  # noqa: RUF009
        "mlp",
        "The task module's encoder: none (mlp), cnn, or your own as package.module:Name",
        choices=("mlp", "cnn"),
        imports=True,
    )
    partners: tuple[str, ...] = setting(
        (),
        "Run folders, policy files, scripted players or tables; empty: the hand-made partners",
        path=True,
        common=True,
    )
    seat: int | None = setting(None, "The learner's seat; none: drawn for each game", low=0, high=1)
    games: int = setting(
        64, "Games played side by side with each partner", low=1, high=MOST, common=True
    )
    variant: str = setting(
        "modular",
        "baseline: one module for all partners; no-main: no task logits; maml: the baseline's "
        "network, trained by first-order MAML",
        choices=("modular", "baseline", "no-main", "maml"),
        common=True,
    )
    regularizer: float = setting(
        0.5,
        "Lambda: pulls the task policy to the partners' mean",
        low=0,
        traced=True,
        applies=one_of("variant", "modular"),
    )
    width: int = setting(64, "Units in each layer", low=1, high=WIDEST, common=True)
    latent_width: int | None = setting(
        None, "Units that the partner modules see; none: width", low=1, high=WIDEST
    )
    freeze: str = setting(
        "none", "The modules that do not learn", choices=("none", "task", "partners")
    )
    inner_lr: float = setting(
        0.1,
        "The size of the inner gradient step",
        low=0,
        traced=True,
        applies=one_of("variant", "maml"),
    )

    adapt_updates: int = setting(40, "Updates with a new partner (adapt)", low=1, high=100_000)
    adapt_games: int | None = setting(
        None, "Games in each of adapt's updates; none: as in training", low=1, high=MOST
    )
    adapt_epochs: int | None = setting(
        None, "Epochs of each of adapt's updates; none: as in training", low=1, high=1024
    )
    transfer_updates: tuple[int, ...] = setting(
        (20, 100),
        "Updates of the two stages (transfer)",
        low=1,
        high=MOST,
        applies=(
            capability("Conventional", "hand-made partners"),
            one_of("variant", "modular", "no-main"),
        ),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.our_heads:
            raise UserError(f"{_OWN_NETWORK}, so net may be a feature module, but no Network.")
        for name in _FIXED:
            if getattr(self, name) != getattr(ActorCriticConfig, name):
                size = " Its size is width." if name in _SIZES else ""
                raise UserError(f"{_OWN_NETWORK}: leave out {name}.{size}")
        if len(self.transfer_updates) != 2:
            raise UserError("transfer_updates lists the updates of two stages, as in [20,100].")

    @property
    def one_module(self) -> bool:
        """Say whether all partners share a partner module."""
        return self.variant in ("baseline", "maml")
