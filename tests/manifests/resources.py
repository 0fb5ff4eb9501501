"""Small valid manifests, for a test to vary."""


def manifest(kind, name, spec):
    return {"apiVersion": "towline.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def template(image="shop:1", pod=None, **worker):
    return {"spec": {"containers": [{"name": "worker", "image": image, **worker}], **(pod or {})}}


def queue(name="imports", **spec):
    return manifest("Queue", name, {"app": "shop:app", "template": template(), **spec})


def external_queue(name="imports", **spec):
    return manifest("Queue", name, spec)


def batch(name="import", /, *entries, **spec):
    return manifest("Batch", name, {"queue": "imports", "jobs": list(entries or [{"job": "noop"}]), **spec})
