"""The process that loads the application and runs its jobs."""
