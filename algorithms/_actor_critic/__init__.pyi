from .critics import choose_critic as choose_critic
from .estimators import ESTIMATORS as ESTIMATORS
from .learner import ActorCriticLearner as ActorCriticLearner
from .loss import PolicyGradient as PolicyGradient
from .policy import SamplePolicy as SamplePolicy
from .policy import choose_partners as choose_partners
from .policy import policy_heads as policy_heads
from .policy import seat_calibration as seat_calibration
