"""A project that uses Django's own tasks, with Towline as their backend."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_a_project_moves_by_changing_a_setting(valkey):
    env = {
        "TOWLINE_URL": valkey.url,
        "TOWLINE_NAMESPACE": "django-tasks",
        "DJANGO_SETTINGS_MODULE": "settings",
    }
    project = Path(__file__).with_name("project")

    output = subprocess.check_output([sys.executable, "use.py"], cwd=project, env=os.environ | env, text=True)

    for name, ending in (("add", "SUCCESSFUL 0"), ("whoami", "SUCCESSFUL 0"), ("decline", "FAILED 1")):
        told = {line for line in output.splitlines() if line.startswith(f"signal TaskBackend {name} ")}
        assert told == {f"signal TaskBackend {name} {state}" for state in ("READY 0", "RUNNING 0", ending)}
