"""The process that keeps a worker alive. It never imports the application."""
