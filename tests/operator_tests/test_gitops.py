"""What deployment tools make of real statuses."""

import pytest
import yaml
from lupa import lua51

from dev.kubectl import CommandError
from dev.resources import batch, external_queue, queue, schedule
from dev.tools import ROOT
from tests.operator_tests.test_batch import record
from towline.manifests import KINDS

CHECKS = yaml.safe_load((ROOT / "gitops/argocd-health.yaml").read_text())["data"]


def health(resource):
    """Argo CD runs a check in Lua 5.1, with the resource as the global `obj`."""
    lua = lua51.LuaRuntime()
    lua.globals().obj = lua.table_from(resource, recursive=True)
    return lua.execute(CHECKS[f"resource.customizations.health.towline.dev_{resource['kind']}"])["status"]


def test_argo_cd_reads_every_kind_and_state(team):
    team.apply(queue(), external_queue("held", suspend=True), batch(jobs=[]), schedule(cron="61 * * * *"))

    assert {key.rpartition("_")[2] for key in CHECKS} == {kind.__name__ for kind in KINDS}
    assert health(team.until_status("queue/imports", "WorkersStarting")) == "Progressing"
    assert health(team.until_status("queue/held", "Suspended")) == "Suspended"
    assert health(team.until_status("schedule/report", "InvalidCron")) == "Degraded"
    complete = team.until_status("batch/import", "Complete")
    assert health(complete) == "Healthy"
    complete["metadata"]["generation"] += 1
    assert health(complete) == health(batch()) == "Progressing"


def test_helm_waits_for_a_batch_and_fails_with_it(shop, tmp_path):
    def install(name, job):
        templates = tmp_path / name / "templates"
        templates.mkdir(parents=True)
        (templates.parent / "Chart.yaml").write_text(f"apiVersion: v2\nname: {name}\nversion: 1.0.0\n")
        (templates / "batch.yaml").write_text(yaml.safe_dump(batch(name, job)))
        shop.kubectl.helm("install", name, templates.parent, "--wait", "--timeout=60s")

    install("migration", record("by-helm", "ran"))
    assert shop.journal("by-helm") == ["ran"]

    with pytest.raises(CommandError, match="Failed"):
        install("bad-migration", {"job": "need", "args": {"file": "missing-for-helm"}})
