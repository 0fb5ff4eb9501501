import contextlib
import json
import sys
import urllib.request
from pathlib import Path

import psutil
import pytest
import redis
from prometheus_client.parser import text_string_to_metric_families

from dev.processes import Process
from towline import Call
from towline.model import wire
from towline.model.plans import call_options

TOWLINE = Path(sys.executable).with_name("towline")


def call(job, *, timeout=None, **arguments):
    return Call(job, wire.encode_arguments(job, arguments), headers=call_options(timeout=timeout))


def is_dead(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def scrape(port):
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics", timeout=10) as response:
        families = text_string_to_metric_families(response.read().decode())
    return {
        (sample.name, *sample.labels.values()): sample.value for each in families for sample in each.samples
    }


class Events:
    """What the jobs have told the test."""

    def __init__(self, url, namespace):
        self._redis = redis.Redis.from_url(url, socket_timeout=None)
        self._prefix = f"{{{namespace}}}"  # one slot, on a cluster
        self._seen = []

    def expect(self, name, count=1):
        """Waits for the `count`th event of this name, and returns it."""
        while len(found := self.named(name)) < count:
            reply = self._redis.blpop([f"{self._prefix}:events"], 60)
            assert reply, f"No {name!r} came after {self.names()}"
            self._seen.append(json.loads(reply[1]))
        return found[count - 1]

    def named(self, name):
        self._catch_up()
        return [event for event in self._seen if event["event"] == name]

    def names(self):
        self._catch_up()
        return [event["event"] for event in self._seen if event["event"] != "startup"]

    def open_gate(self, name):
        self._redis.rpush(f"{self._prefix}:gate:{name}", 1)

    def _catch_up(self):
        self._seen += map(json.loads, self._redis.lpop(f"{self._prefix}:events", 100_000) or ())


@pytest.fixture
def url(tenant_url):
    return tenant_url


@pytest.fixture
def events(shared_valkey, namespace):
    return Events(shared_valkey.url, namespace)


@pytest.fixture
def start_worker(url, namespace, shared_valkey, tmp_path):
    with contextlib.ExitStack() as stack:

        def start(*options, app="jobs:app", **env):
            env = {
                "TOWLINE_URL": url,
                "TOWLINE_NAMESPACE": namespace,
                "WITNESS_URL": shared_valkey.url,
                **env,
            }
            argv = [TOWLINE, "worker", app, *map(str, options)]
            return stack.enter_context(
                Process(argv, log=tmp_path / "log", env=env, cwd=Path(__file__).parent)
            )

        yield start
    print((tmp_path / "log").read_text())
