"""The parts that turn a Q-learner into off-belief learning."""
