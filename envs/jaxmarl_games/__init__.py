"""JaxMARL's games are available as `Env`s under the names `jaxmarl:NAME`."""

from .classes import class_of as class_of
from .classes import game_class as game_class
from .classes import wrap as wrap
