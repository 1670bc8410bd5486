"""The value core, behind R2D2, DQN, Ape-X, Rainbow and PQN."""
