from .learner import ModularLearner as ModularLearner
from .policies import distance as distance
from .policies import for_partner as for_partner
from .protocols import adapt as adapt
from .protocols import transfer as transfer
