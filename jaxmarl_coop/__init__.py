"""Cooperative multi-agent reinforcement learning, wholly inside JAX.

Names are imported on first use, so that importing a game does not load the learning stack.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from ._io.policy_file import load_belief as load_belief
    from ._io.policy_file import load_policy as load_policy
    from ._io.policy_file import save_policy as save_policy
    from .conformance import check_env as check_env
    from .env import Box as Box
    from .env import Discrete as Discrete
    from .env import Env as Env
    from .env import Outcome as Outcome
    from .env.wrappers import AutoReset as AutoReset
    from .errors import UserError as UserError
    from .evaluation import evaluate as evaluate
    from .evaluation import rollout as rollout
    from .learner import Learner as Learner
    from .policy import Policy as Policy
    from .policy import RandomPolicy as RandomPolicy
    from .registry import make as make
    from .runner.launch import resume as resume
    from .runner.launch import train as train

_HOMES = {
    "AutoReset": "env.wrappers",
    "Box": "env",
    "Discrete": "env",
    "Env": "env",
    "Learner": "learner",
    "Outcome": "env",
    "Policy": "policy",
    "RandomPolicy": "policy",
    "UserError": "errors",
    "check_env": "conformance",
    "evaluate": "evaluation",
    "load_belief": "_io.policy_file",
    "load_policy": "_io.policy_file",
    "make": "registry",
    "resume": "runner.launch",
    "rollout": "evaluation",
    "save_policy": "_io.policy_file",
    "train": "runner.launch",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
