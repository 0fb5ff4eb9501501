"""Checks manifests without a cluster, as kubectl and the API server would."""
