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


def chain(name="billing", /, *steps, **spec):
    return manifest("Chain", name, {"queue": "imports", "steps": list(steps or [{"job": "noop"}]), **spec})


def schedule(name="report", /, **spec):
    times = {} if "cron" in spec else {"everySeconds": 1}
    given = {"queue": "imports", "run": {"job": "noop"}, **times, **spec}
    return manifest("Schedule", name, {field: value for field, value in given.items() if value is not None})
