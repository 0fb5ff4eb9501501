"""Towline and its peers, measured the same way in one run. docs/benchmarks.md gives the method."""
