import shutil

from dev.kubectl import Kubectl
from dev.manual import write_tutorial
from dev.reader import Reader
from dev.tools import program
from tests.e2e.resources import new_namespace


def test_the_tutorial_works_on_a_cluster(system, tmp_path):
    write_tutorial(tmp_path)
    kubeconfig = shutil.copy(system.kubeconfig, tmp_path / "kubeconfig")
    reader = Reader(tmp_path, tmp_path, program("kubectl"), KUBECONFIG=str(kubeconfig))
    install, *steps = reader.steps("docs/tutorial.md#on-a-cluster", {"../towline/charts": "charts"})
    # A cluster holds one installation at a time, and test_manual.py runs this command.
    assert install == reader.steps("docs/operations/install.md#build-the-image-and-install")[0]

    with new_namespace(system, "tutorial") as kubectl:
        Kubectl(kubeconfig)("config", "set-context", "--current", f"--namespace={kubectl.namespace}")
        assert [step.run() for step in steps][-1] == "5050\n"
