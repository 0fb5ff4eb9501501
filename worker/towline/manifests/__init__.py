"""Towline's Kubernetes resources as pydantic models. The CRDs are generated from them."""

from towline.manifests.queue import Queue
from towline.manifests.runs import Batch, Chain, Run
from towline.manifests.schedule import Schedule

KINDS = (Queue, Batch, Chain, Schedule)

__all__ = ["KINDS", "Batch", "Chain", "Queue", "Run", "Schedule"]
