import pytest

from dev.chart import ManagedValkey, Operator, install
from dev.resources import external_queue
from dev.servers import ApiServer
from dev.team import Team


@pytest.fixture(scope="session")
def api_server(tmp_path_factory):
    """Not the shared one, where the operator would act on other tests' resources."""
    with ApiServer(tmp_path_factory.mktemp("api-server")) as server:
        yield server


@pytest.fixture(scope="session")
def kubeconfig(api_server):
    return install(api_server)


@pytest.fixture(scope="session")
def managed_valkey(tmp_path_factory):
    with ManagedValkey(tmp_path_factory.mktemp("managed-valkey")) as server:
        yield server


@pytest.fixture(scope="session")
def operator(kubeconfig, managed_valkey, tmp_path_factory):
    """A test that stops it starts it again."""
    with Operator(kubeconfig, tmp_path_factory.mktemp("operator"), managed_valkey) as process:
        yield process
    log = process.log.read_text()
    assert "Traceback" not in log
    assert "forbidden" not in log


@pytest.fixture
def new_team(api_server, operator, tmp_path):
    teams = []

    def create():
        teams.append(Team(api_server, tmp_path))
        return teams[-1]

    yield create
    for team in teams:  # Or the operator would go on polling for it.
        team.kubectl("delete", "towline,secrets", "--all", "--wait=false")


@pytest.fixture
def team(new_team):
    return new_team()


@pytest.fixture(scope="session")
def shop(api_server, operator, tmp_path_factory):
    """A team with a real worker on the queue `imports`. Its tests keep apart by the names that they use."""
    team = Team(api_server, tmp_path_factory.mktemp("shop"))
    team.apply(external_queue("imports"))
    team.until_status("queue/imports", "ExternalWorkers")
    with team.worker("worker", "jobs:app", "--queue=imports"):
        yield team
