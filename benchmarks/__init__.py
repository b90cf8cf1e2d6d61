"""dpx beside its peers: `python -m benchmarks`. docs/performance.md gives the method."""
