"""The machinery of a level-triggered operator. It knows nothing of queues or jobs."""
