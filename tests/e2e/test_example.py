import json

from dev.tools import ROOT
from examples.csv_import import customers
from tests.e2e.resources import eventually, in_worker, wait_for, wait_for_field, worker_pods

EXAMPLE = ROOT / "examples/csv_import"

QUERY = """
import json, sqlite3, sys
print(json.dumps(sqlite3.connect("/data/shop.db").execute(sys.argv[1]).fetchall()))
"""


def select(shop, sql):
    return [tuple(row) for row in json.loads(in_worker(shop, "imports", "python", "-c", QUERY, sql))]


def test_the_import_completes_with_every_row_once(shop):
    shop("apply", "-f", EXAMPLE / "queue.yaml", "-f", EXAMPLE / "batch.yaml")

    status = wait_for(shop, "batch/import-customers", "Complete")["status"]

    assert (status["totalJobs"], status["succeededJobs"], status["progress"]) == (200, 200, 100)
    assert select(shop, "SELECT * FROM customers ORDER BY id") == customers.rows()
    assert select(shop, "SELECT path FROM imports") == [("customers.csv",)]
    assert len(worker_pods(shop, "imports")) == 3


def test_kubectl_scale_changes_the_pods(shop):
    shop("apply", "-f", EXAMPLE / "queue.yaml")

    def scale_to(count):
        shop("scale", "queue/imports", f"--replicas={count}")
        wait_for_field(shop, "queue/imports", ".status.readyWorkers", count)
        eventually(lambda: len(worker_pods(shop, "imports")) == count, f"{count} pods")
        return set(worker_pods(shop, "imports"))

    four = scale_to(4)
    one = scale_to(1)

    assert one < four


def test_the_reports_api_starts_shows_returns_and_cancels(shop):
    shop("apply", "-f", ROOT / "examples/reports/reports.yaml")
    wait_for(shop, "deployment/reports-api", "Available")
    client = (ROOT / "tests/runtime/worker/reports_client.py").read_text()

    assert "as expected" in shop(
        "exec", "deployment/reports-api", "--", "python", "-c", client, "http://localhost:8000"
    )
    shop("delete", "-f", ROOT / "examples/reports/reports.yaml")
