"""What JaxMARL's baselines and CleanRL call our keys.

`--help`, the answer to an unknown key and the manual's glossary all come from this table.
"""

from collections.abc import Collection
from typing import NamedTuple


class Term(NamedTuple):
    """A term holds the other libraries' names for one key, and how their meaning differs."""

    jaxmarl: str
    cleanrl: str
    difference: str = ""

    @property
    def names(self) -> list[str]:
        """The distinct names, in lower case. A space separates several names of one library."""
        return list(dict.fromkeys(f"{self.jaxmarl} {self.cleanrl}".lower().split()))


TERMS = {
    "env": Term("ENV_NAME", "env_id"),
    "steps": Term("TOTAL_TIMESTEPS", "total_timesteps"),
    "seeds": Term("NUM_SEEDS", ""),
    "report_games": Term("TEST_NUM_ENVS", ""),
    "log": Term("WANDB_MODE", "track", "It lists where reports go, as in log=wandb."),
    "games": Term("NUM_ENVS", "num_envs"),
    "rollout_length": Term("NUM_STEPS", "num_steps"),
    "lr": Term("LR", "learning_rate"),
    "lr_end": Term(
        "ANNEAL_LR LR_LINEAR_DECAY",
        "anneal_lr",
        "It is the share of lr left at the end: 0 anneals fully, and 1 not at all.",
    ),
    "grad_clip": Term("MAX_GRAD_NORM", "max_grad_norm"),
    "reward_scale": Term("REW_SCALE", ""),
    "shaping_end": Term("REW_SHAPING_HORIZON", "", "It is a share of the run, not a step."),
    "width": Term(
        "HIDDEN_SIZE FC_DIM_SIZE GRU_HIDDEN_DIM", "", "With net=mlp, hidden= lists the layers."
    ),
    "epochs": Term("UPDATE_EPOCHS NUM_EPOCHS", "update_epochs"),
    "minibatch_size": Term(
        "NUM_MINIBATCHES",
        "num_minibatches",
        "It is a size and not a count: divide the seats' steps in a rollout by the count.",
    ),
    "clip": Term("CLIP_EPS", "clip_coef", "It clips only the ratio; value_clip clips the value."),
    "value_clip": Term("", "clip_vloss", "It is the distance itself, and 0 turns it off."),
    "entropy": Term("ENT_COEF", "ent_coef", "It falls over the run unless entropy_end=1."),
    "value_weight": Term(
        "VF_COEF", "vf_coef", "Their value loss has a factor of 0.5, so halve their coefficient."
    ),
    "standardize": Term("", "norm_adv", "It acts on the whole rollout, not on each minibatch."),
    "kl_target": Term("", "target_kl", "It steers a KL penalty, and stops no epoch early."),
    "capacity": Term("BUFFER_SIZE", "buffer_size", "It counts stored sequences."),
    "batch_size": Term("BUFFER_BATCH_SIZE", "batch_size", "It counts stored sequences."),
    "warmup": Term("LEARNING_STARTS", "learning_starts", "It counts stored sequences, not steps."),
    "gradient_steps": Term(
        "NUM_EPOCHS", "train_frequency", "It counts the batches learned from after each rollout."
    ),
    "target_period": Term(
        "TARGET_UPDATE_INTERVAL", "target_network_frequency", "It counts gradient steps."
    ),
    "target_rate": Term("TAU", "tau"),
    "epsilon": Term(
        "EPS_FINISH", "end_e", "It is the top of a ladder; epsilons=[0.05] gives all games one."
    ),
    "epsilon_boost": Term("EPS_START", "start_e", "It is added to epsilon at the start."),
    "boost_end": Term("EPS_DECAY", "exploration_fraction"),
    "q_lambda": Term("LAMBDA", ""),
    "mixer_width": Term("MIXER_EMBEDDING_DIM", ""),
}


def translation(name: str, keys: Collection[str]) -> str:
    """Return a sentence that says which of `keys` another library calls `name`, if one does."""
    for key, term in TERMS.items():
        if key in keys and name.lower() in term.names:
            return f"Here that key is called {key!r}. {term.difference}".strip()
    return ""


def standard_term(key: str) -> str:
    """Return the words that end a key's help line with its usual name elsewhere, if it has one."""
    names = [name for name in TERMS[key].names if name != key] if key in TERMS else []
    if not names:
        return ""
    return f" [{'compare' if TERMS[key].difference else 'elsewhere'} {names[0]}]"
