"""The operator as a program: its settings, its probes, and its turn at the Lease."""

import subprocess
import time

import pytest

from dev.chart import Operator, api_writes, page
from dev.resources import batch, external_queue, queue
from dev.team import eventually, holding
from dev.tools import script
from towline_operator.settings import Settings, SettingsError


def holder(api_server):
    return api_server.kubectl.within("towline").get("lease/towline")["spec"].get("holderIdentity")


def test_a_standby_does_nothing_until_the_leader_stops(
    api_server, kubeconfig, operator, team, new_team, tmp_path
):
    """This standby has no Redis of its own to hand out, so a status shows which replica wrote it."""
    leader = eventually(lambda: holder(api_server), "a leader")
    with Operator(kubeconfig, tmp_path) as standby:
        assert page(standby.port, "/healthz")
        team.apply(external_queue())
        team.until_status("queue/imports", "ExternalWorkers")
        assert team.events("imports") == [("Normal", "ExternalWorkers")]
        assert team.namespace in page(operator.port, "/metrics")
        assert team.namespace not in page(standby.port, "/metrics")
        assert "\ntowline_operator_leader 0" in page(standby.port, "/metrics")

        operator.stop()
        try:
            assert holder(api_server) != leader  # It has let go, so nobody waits for the Lease to expire.
            eventually(lambda: holder(api_server), "the takeover")
            assert operator.wait() == 0

            newcomer = new_team()
            newcomer.apply(queue())
            assert holding(newcomer.until_status("queue/imports", "RedisSecretMissing")) == {"Stalled"}
        finally:
            standby.stop()
            operator.start()


def test_nothing_is_written_while_nothing_changes(api_server, team):
    def writes():
        counts = api_writes(api_server.kubectl)
        return sum(counts[it] for it in ("queues", "batches", "deployments", "pods", "secrets", "events"))

    team.apply(queue(autoscale={"maxWorkers": 2}), queue("asleep", autoscale={"maxWorkers": 2}), batch())
    team.until_status("queue/asleep", "ScaledToZero")
    team.until_status("batch/import", "Running")
    team.until_status("queue/imports", waitingJobs=1)
    eventually(lambda: team.events("imports")[-1] == ("Normal", "WorkersStarting"), "the last Event")
    before = writes()

    time.sleep(3.5)  # There is no event to wait for: several polls must pass, and write nothing.

    assert writes() == before > 0


@pytest.mark.parametrize(
    ("environment", "complaint"),
    [
        ({"KUBECONFIG": ""}, "Set KUBECONFIG"),
        ({"TOWLINE_OPERATOR_NAMESPACE": ""}, "TOWLINE_OPERATOR_NAMESPACE is not set"),
        ({"TOWLINE_OPERATOR_PORT": "http"}, "TOWLINE_OPERATOR_PORT is 'http'"),
        ({"TOWLINE_OPERATOR_REDIS_URL": "redis://valkey"}, "TOWLINE_OPERATOR_REDIS_PASSWORD is not set"),
        ({"TOWLINE_OPERATOR_REDIS_URL": "redis://:sesame@valkey"}, "with no credentials"),
    ],
)
def test_a_wrong_setting_is_named(environment, complaint):
    with pytest.raises(SettingsError, match=complaint) as refusal:
        Settings.from_environment(
            {"KUBECONFIG": "file", "TOWLINE_OPERATOR_NAMESPACE": "towline"} | environment
        )

    assert "sesame" not in str(refusal.value)


def test_with_no_cluster_named_it_exits_with_one_line(tmp_path):
    result = subprocess.run(
        [script("towline-operator")], env={"HOME": tmp_path}, capture_output=True, text=True
    )

    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "Set KUBECONFIG" in result.stderr
