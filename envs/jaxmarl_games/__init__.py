"""JaxMARL's games are available as `Env`s under the names `jaxmarl:NAME`."""

from .game import game_class as game_class
