"""Pure functions from what was observed to what should be."""
