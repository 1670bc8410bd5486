"""Playing whole games with any policies, and scoring them."""

from .rollouts import Rollout as Rollout
from .rollouts import check_seating as check_seating
from .rollouts import made_for as made_for
from .rollouts import rollout as rollout
from .scores import Evaluation as Evaluation
from .scores import NotFinite as NotFinite
from .scores import evaluate as evaluate
from .scores import games_at_once as games_at_once
from .scores import joined as joined
from .scores import play_batches as play_batches
from .scores import summarize as summarize
