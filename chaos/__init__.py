"""Runs real jobs through real faults, and checks the guarantees. docs/chaos.md describes it."""
