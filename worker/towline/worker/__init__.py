"""`towline worker`: a supervisor that never imports the application, and one child that runs its jobs."""
