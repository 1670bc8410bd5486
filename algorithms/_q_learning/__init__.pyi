from .collector import Collector as Collector
from .exploration import EpsilonGreedy as EpsilonGreedy
from .exploration import ShowsGreedyMove as ShowsGreedyMove
from .mixers import choose_mixer as choose_mixer
from .online_learner import OnlineLearner as OnlineLearner
from .q_function import make_q_function as make_q_function
from .replay_learner import ReplayLearner as ReplayLearner
from .storage import STORAGES as STORAGES
