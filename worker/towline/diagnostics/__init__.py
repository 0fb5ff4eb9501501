"""Logs, tracebacks and other text for people, with no password in it."""
