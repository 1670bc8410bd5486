"""The learners, one module each. Every one runs with `python -m`."""
