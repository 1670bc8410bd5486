"""The runner turns keys into a checked plan, trains it on devices and keeps the run folder."""
