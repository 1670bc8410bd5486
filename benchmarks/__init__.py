"""These commands measure speed and time to score. docs/benchmarks.md holds their results."""
