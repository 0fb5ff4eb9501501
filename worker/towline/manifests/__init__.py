"""Towline's Kubernetes resources as pydantic models. The CRDs are generated from them."""

from towline.manifests.batch import Batch
from towline.manifests.queue import Queue

KINDS = (Queue, Batch)

__all__ = ["KINDS", "Batch", "Queue"]
