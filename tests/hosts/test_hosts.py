"""Each job that a real server acknowledged runs once, whether it went straight to Redis or by the outbox."""

import contextlib
import os
import socket
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import sqlalchemy as sa

from dev.processes import Process, free_port
from dev.tools import script
from tests.outbox.conftest import app, namespace, postgres, shared_valkey, tenant_url
from tests.outbox.shop import Shop

__all__ = ["app", "namespace", "postgres", "shared_valkey", "tenant_url"]

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("hosts")]

HERE = Path(__file__).parent
REQUESTS = ["direct", "direct", "sqlalchemy", "sqlmodel", "django"] * 24
SERVERS = {
    "uwsgi": "pyuwsgi --master --processes=4 --http-socket=127.0.0.1:{port} --module=shop:wsgi --need-app",
    "gunicorn": "gunicorn --preload --workers=4 --bind=127.0.0.1:{port} shop:wsgi",
    "gevent": "gunicorn --worker-class=gevent --workers=2 --bind=127.0.0.1:{port} shop:wsgi",
    "uvicorn": "uvicorn --workers=2 --lifespan=off --port={port} shop:asgi",
}


@pytest.fixture
def shop(app, postgres):
    with contextlib.closing(Shop(app, postgres.new_database())) as shop:
        shop.execute("CREATE TABLE runs (id text)")
        yield shop


@pytest.fixture
def env(shop, tenant_url, namespace):
    return {"TOWLINE_URL": tenant_url, "TOWLINE_NAMESPACE": namespace, "TOWLINE_DATABASE": shop.url}


@pytest.fixture
def check_each_runs_once(app, shop, env, tmp_path):
    def runs():
        with shop.engine.connect() as connection:
            return sorted(connection.scalars(sa.text("SELECT id FROM runs")))

    def check(answers):
        acknowledged = sorted(answer.split()[1] for answer in answers)
        assert len(set(acknowledged)) == len(REQUESTS)
        with Process(
            [script("towline"), "worker", "shop:app"], log=tmp_path / "worker", env=env, cwd=HERE
        ) as worker:
            worker.wait_until(lambda: shop.count() == app.pending_count() == 0, "every job to be taken")
            worker.wait_until(lambda: len(runs()) >= len(acknowledged), "every job to run")
            worker.stop()
        assert runs() == acknowledged

    return check


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize("server", SERVERS)
def test_a_web_server_loses_no_job(server, env, check_each_runs_once, tmp_path):
    port = free_port()
    program, *arguments = SERVERS[server].format(port=port).split()

    def request(way):
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/{way}", timeout=60) as response:
            return response.read().decode()

    with Process([script(program), *arguments], log=tmp_path / "server", env=env, cwd=HERE) as process:
        process.wait_until(lambda: listens(port), "the server to listen")
        with ThreadPoolExecutor(8) as clients:
            answers = list(clients.map(request, REQUESTS))

    if server in ("uwsgi", "gunicorn"):  # the others load the application in each process, at its own pace
        assert len({answer.split()[0] for answer in answers}) > 1
    check_each_runs_once(answers)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_process_pool_loses_no_job(method, env, check_each_runs_once):
    argv = [sys.executable, "shop.py", method, *REQUESTS]
    output = subprocess.check_output(argv, cwd=HERE, env=os.environ | env, text=True)
    check_each_runs_once(output.splitlines())
