"""What every learner shares: its settings, its games in play, its networks and optimisers."""
