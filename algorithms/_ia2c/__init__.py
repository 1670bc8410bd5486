"""The parts of IA2C: the filters of the others' actions, and a critic that reads them."""
