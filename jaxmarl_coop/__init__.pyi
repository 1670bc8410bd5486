from ._io.policy_file import load_belief as load_belief
from ._io.policy_file import load_policy as load_policy
from ._io.policy_file import save_policy as save_policy
from .conformance import check_env as check_env
from .env import AutoReset as AutoReset
from .env import Box as Box
from .env import Discrete as Discrete
from .env import Env as Env
from .env import Outcome as Outcome
from .errors import UserError as UserError
from .evaluation import evaluate as evaluate
from .evaluation import rollout as rollout
from .learner import Learner as Learner
from .policy import Policy as Policy
from .policy import RandomPolicy as RandomPolicy
from .registry import make as make
from .runner.launch import resume as resume
from .runner.launch import train as train
from .runner.run import load_preset as load_preset

__version__: str
