"""Runs the manual's commands that need no cluster. tests/e2e/test_manual.py runs the others."""

import os
import re
import shutil
from contextlib import suppress

import pytest
import sqlalchemy as sa

import towline
from dev.databases import Postgres
from dev.manual import Exchange, exchanges_of, sections, write_tutorial
from dev.processes import wait_until
from dev.reader import NEED_DOCKER, Reader
from dev.servers import Valkey
from dev.tools import ROOT

SHOP = """
import towline

app = towline.App()


@app.job(queue="imports")
def import_rows(path: str): print("imported", path, flush=True)


@app.job
def mark_complete(path: str): print("marked", path, flush=True)
"""
FAULTY = """apiVersion: towline.dev/v1alpha1
kind: Queue
metadata:
  name: imports
spec:
  num_workers: 3
---
apiVersion: towline.dev/v1alpha1
kind: Batch
metadata:
  name: import
spec:
  queue: imports
  jobs:
    - job: import_row
  then:
    - job: mark_complete
      args: {path: 01234}
"""
DATABASE = "postgres://shop:secret@localhost/shop"


@pytest.fixture
def url(tmp_path):
    with Valkey(tmp_path) as server:
        yield server.url


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "work"
    shutil.copytree(ROOT / "examples", folder / "examples")
    return folder


@pytest.fixture
def reader(tmp_path, folder):
    with Reader(tmp_path, folder) as reader:
        yield reader


def until_shown(step):
    """A reader is slower than a worker."""

    def is_shown():
        with suppress(AssertionError):
            return step.run()

    wait_until(is_shown, step.exchange.command)


def prints(process, text):
    return process.wait_until(lambda: text in process.log.read_text(), text)


@pytest.mark.slow
def test_the_tutorial_works_from_an_empty_folder(reader, folder, url):
    (folder / "towline").symlink_to(ROOT)
    reader.env = {**os.environ, "PWD": str(folder)}  # pip needs this machine's settings
    reader.follow("docs/tutorial.md#set-up", {"redis://localhost": url})
    assert shutil.which("towline", path=reader.env["PATH"]) == str(folder / "shop/.venv/bin/towline")
    write_tutorial(folder / "shop")

    worker, add_up, refused = reader.steps("docs/tutorial.md#your-first-job")
    worker.start(), add_up.run(), refused.run(code=1)
    enqueue, look, mend, retry, search = reader.steps("docs/tutorial.md#when-a-job-fails")
    enqueue.run(), until_shown(look), mend.run(), retry.run(), until_shown(search)
    reader.follow("docs/tutorial.md#many-jobs-at-once")


def test_manifests_are_checked_and_run(reader, folder):
    (folder / "shop.py").write_text(SHOP)
    (folder / "import.yaml").write_text(FAULTY)

    (validate,) = reader.steps("docs/guides/manifests.md#checking")
    validate.run(code=1)
    reader.follow("examples/README.md#examples")
    reader.follow("docs/guides/manifests.md#running-one-here")


def test_a_worker_serves_its_queues_and_the_outbox(reader, folder, url, postgres):
    (folder / "shop").mkdir()
    (folder / "shop/jobs.py").write_text(SHOP)
    towline.App(url).enqueue(towline.call("import_rows", {"path": "a.csv"}, queue="imports"))

    (work,) = reader.steps("docs/guides/jobs.md#running-a-worker", {"redis://localhost": url})
    worker = work.start()
    assert prints(worker, "imported a.csv")
    worker.stop()

    reader.env["TOWLINE_URL"], database = url, postgres.new_database()
    create, work = reader.steps("docs/guides/outbox.md#enqueueing-in-a-sql-transaction", {DATABASE: database})
    create.run()
    with sa.create_engine(database.replace(":", "+psycopg:", 1), poolclass=sa.NullPool).begin() as connection:
        towline.App(url).outbox.add(connection, towline.call("mark_complete", {"path": "b.csv"}))
    assert prints(work.start(), "marked b.csv")


def test_django_projects_are_served(reader, folder, url, postgres):
    reader.env["PWD"] = str(folder / "examples/django_shop")
    own = {"redis://localhost": url, DATABASE: postgres.new_database()}
    export, migrate, work, order = reader.steps("examples/django_shop/README.md#a-django-shop", own)
    export.run(), migrate.run()
    worker = work.start()
    order.run()
    assert all(prints(worker, f"ordering {product}") for product in ("rope", "anchor"))

    steps = reader.steps("docs/guides/django.md#django") + reader.steps(
        "docs/guides/django.md#djangos-tasks-framework"
    )
    assert all(prints(each, "Taking jobs") for each in [step.start() for step in steps])


def test_every_section_with_a_command_is_followed_by_a_test():
    """CI runs the targets of make, and the tutorial's test runs pip."""
    tests = "".join(path.read_text() for path in ROOT.glob("tests/**/test_*.py"))
    commands = [(link, each.command) for link, text in sections().items() for each in exchanges_of(text)]
    targets = {command.split()[1] for _, command in commands if command.startswith("make ")}
    to_run = {link for link, command in commands if not command.startswith((*NEED_DOCKER, "make ", "pip "))}

    assert len(to_run) > 30
    assert {link for link in to_run if f'"{link}"' not in tests} == set()
    assert targets <= set(re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.M))


@pytest.mark.parametrize(
    ("printed", "is_shown"),
    [
        ("Done: 3 of 1a2b3c4d5e6f.\n\nID  JOB  AGE\nb  other  9s\n", True),
        ("Done: 4 of 1a2b3c4d5e6f.\n\nID  JOB  AGE\nb  other  9s\n", False),
        ("Done: 3 of 1a2b3c4d5e6f.\n\nID  NAME  AGE\nb  other  9s\n", False),
        ("Done: 3 of 1a2b3c4d5e6f.\n", False),
    ],
)
def test_only_ids_and_rows_may_differ_from_the_manual(printed, is_shown):
    shown = "Done: 3 of 0123456789ab.\n\nID   JOB   AGE\na    mail  2s\n"
    assert Exchange("any", shown).is_shown_by(printed) == is_shown
