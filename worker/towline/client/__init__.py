"""What an application holds: its connection, its jobs, and handles on what it has enqueued."""
