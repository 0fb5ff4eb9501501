import pytest


@pytest.fixture
def url(tenant_url):
    """These tests are about a real server."""
    return tenant_url
