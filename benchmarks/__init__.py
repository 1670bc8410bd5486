"""Speed and time-to-score measurements; docs/benchmarks.md holds their results."""
