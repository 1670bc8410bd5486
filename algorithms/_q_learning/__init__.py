"""The parts of the Q-learners: R2D2, DQN, Ape-X, Rainbow and PQN."""
