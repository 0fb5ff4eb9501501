"""Gets commands to Redis and their replies back, through outages and failovers."""
