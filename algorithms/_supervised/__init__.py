"""The parts of the learners that fit games played by others: beliefs and clones."""
