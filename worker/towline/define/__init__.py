"""A job's definition: its function, its arguments and its options."""
