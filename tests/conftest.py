"""Servers shared by a test process. A test that stops or reconfigures one starts its own."""

import itertools
import signal
from collections import defaultdict

import pytest

from dev.servers import ApiServer, Valkey

# A shell starts a background job with Ctrl-C ignored, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """An API server takes seconds to start, so only a few test processes get the tests that share one."""
    operator_files = defaultdict(itertools.cycle(["operator-1", "operator-2"]).__next__)
    for item in items:
        if "api_server" in item.fixturenames:
            group = operator_files[item.path] if item.path.parent.name == "operator_tests" else "api-server"
            item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def valkey(tmp_path_factory):
    with Valkey(tmp_path_factory.mktemp("valkey")) as server:
        yield server


@pytest.fixture(scope="session")
def api_server(tmp_path_factory):
    with ApiServer(tmp_path_factory.mktemp("api-server")) as server:
        yield server
