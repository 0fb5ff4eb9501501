"""Running one job, wherever that happens: in a worker or in `drain()`."""
