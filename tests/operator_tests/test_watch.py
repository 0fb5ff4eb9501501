"""The watch alone, on a kind that no operator knows."""

import asyncio
from contextlib import aclosing

from towline_operator.control import watch
from towline_operator.control.cache import Cache
from towline_operator.kube import Kind, Kube

NOTES = Kind("Note", "example.com", "v1", "notes")
VERSION = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
CRD = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "notes.example.com"},
    "spec": {
        "group": NOTES.group,
        "scope": "Namespaced",
        "names": {"kind": NOTES.name, "plural": NOTES.plural},
        "versions": [VERSION],
    },
}


async def test_a_kind_that_the_api_server_did_not_name_at_first_is_watched(api_server, caplog, monkeypatch):
    async def until(check):
        async with asyncio.timeout(30):
            while not check():
                await asyncio.sleep(0.05)

    monkeypatch.setattr(watch, "RIGHTS_SECONDS", 0.2)
    cache = Cache(NOTES, dict)
    async with aclosing(await Kube.connect(str(api_server.kubeconfig))) as kube, asyncio.TaskGroup() as tasks:
        watching = tasks.create_task(watch.Watch(kube, [cache], None).run())
        await until(lambda: "Unresolved resources" in caplog.text)
        api_server.kubectl.apply(CRD)
        api_server.kubectl("wait", "--for=condition=Established", "crd/notes.example.com")

        for name in "listed", "watched":
            await kube.create(NOTES, {"metadata": {"namespace": "default", "name": name}})
            await until(lambda name=name: cache.get("default", name))
        watching.cancel()

    assert sorted(cache.within("default")) == ["listed", "watched"]
