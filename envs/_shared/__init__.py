"""These modules hold what several games share."""
