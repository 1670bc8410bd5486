"""JaxMARL's games are available as `Env`s under the names `jaxmarl:NAME`."""

from .game import JaxMarlGame, game_class

__all__ = ["JaxMarlGame", "game_class"]
