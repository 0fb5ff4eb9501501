import pytest

from dev.kubectl import Kubectl


@pytest.fixture
def offline(tmp_path):
    kubeconfig = tmp_path / "kubeconfig"
    kubeconfig.touch()
    return Kubectl(kubeconfig, "jobs")
