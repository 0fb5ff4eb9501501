"""Looks into a namespace and steers it, for Python and the command line alike."""
