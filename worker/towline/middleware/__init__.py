"""Middleware wraps each attempt. It is a function of the running job that returns a context manager."""

from towline.middleware.concurrency import Concurrency
from towline.middleware.overlap import WithoutOverlapping
from towline.middleware.rate import RateLimited
from towline.middleware.skip import Skip

__all__ = ["Concurrency", "RateLimited", "Skip", "WithoutOverlapping"]
