"""JaxMARL's games under our contract, named `jaxmarl:NAME`."""

from .game import JaxMarlGame, game_class

__all__ = ["JaxMarlGame", "game_class"]
