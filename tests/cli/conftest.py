"""The command runs in the test's process, unless a test is about the process."""

import io
import json
import logging
import os
import secrets
import sys
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest

from dev.tools import program
from tests.runtime.conftest import broken, namespace, note, ran, shared_valkey, step, tenant_url  # noqa: F401
from towline import App
from towline.cli import execute


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def rows(self):
        return [line.split() for line in self.out.splitlines()]


@pytest.fixture(autouse=True)
def _own_process_state(tmp_path, monkeypatch):
    """No test may reach the developer's own Redis or cluster."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(Path(__file__).parent), *sys.path])
    monkeypatch.setattr(sys, "argv", ["towline"])
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("TOWLINE_", "KUBE"))}
    own = {"KUBECONFIG": str(tmp_path / "no-kubeconfig"), "PATH": os.defpath, "COLUMNS": "120"}
    with mock.patch.dict(os.environ, kept | own, clear=True):
        yield
    sys.modules.pop("shop_jobs", None)


@pytest.fixture
def towline(capsys):
    def call(*arguments, stdin=""):
        capsys.readouterr()
        root = logging.getLogger()
        with (
            mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode()))),
            mock.patch.multiple(root, handlers=[], level=root.level),
        ):
            code = execute([str(argument) for argument in arguments])
        logging.captureWarnings(False)
        return Result(code, *capsys.readouterr())

    return call


@pytest.fixture
def write(tmp_path):
    def write(*documents, name="manifest.yaml"):
        texts = (each if isinstance(each, str) else json.dumps(each) for each in documents)
        (tmp_path / name).write_text("---\n" + "\n---\n".join(texts) + "\n", encoding="utf-8")
        return name

    return write


@pytest.fixture
def app(tenant_url, namespace):  # noqa: F811
    """On the Redis that the environment names, as the namespace's limited user."""
    os.environ.update(TOWLINE_URL=tenant_url, TOWLINE_NAMESPACE=namespace)
    app = App(tenant_url, namespace)
    yield app
    app.close()


@pytest.fixture
def kubectl_on_path():
    os.environ["PATH"] = f"{program('kubectl').parent}{os.pathsep}{os.defpath}"


@pytest.fixture(scope="session")
def api_server_with_crds(api_server):
    crds = Path(__file__).parents[2] / "crds"
    api_server.kubectl("apply", "--filename", crds)
    api_server.kubectl("wait", "--for=condition=Established", "--filename", crds)
    return api_server


@pytest.fixture
def kubectl(api_server_with_crds, kubectl_on_path):
    """A new namespace, with no operator."""
    kubectl = api_server_with_crds.kubectl.within(f"cli-{secrets.token_hex(4)}")
    kubectl("create", "namespace", kubectl.namespace)
    os.environ["KUBECONFIG"] = str(kubectl.kubeconfig)
    return kubectl
