"""`towline worker`: a supervisor that never imports the application, and the processes that run its jobs."""
