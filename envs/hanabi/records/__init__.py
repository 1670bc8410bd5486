"""Reading and writing recorded games, in our own format and in Hanab Live's."""
