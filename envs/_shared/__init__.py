"""The parts that several games share."""
