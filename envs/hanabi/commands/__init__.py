"""Hanabi's commands. Only the registry imports them, so the game itself stays light."""
