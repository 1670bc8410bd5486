"""These modules read and write recorded games, in our own format and in Hanab Live's."""
