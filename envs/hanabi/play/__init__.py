"""Hanabi for people: games beside policies, replays with their values, and exports."""
