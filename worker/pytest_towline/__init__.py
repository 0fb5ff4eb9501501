"""The pytest plugin. Every project that has Towline loads it, so it imports Towline only inside a fixture."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from towline import App
    from towline.testing import MemoryStore


@pytest.fixture
def towline_app() -> App:
    """The App that `towline_store` is for. Define a fixture of this name that returns yours."""
    pytest.fail(
        "towline_store needs your App. In conftest.py, define a fixture named towline_app that returns it.",
        pytrace=False,
    )


@pytest.fixture
def towline_store(towline_app: App) -> Iterator[MemoryStore]:
    """An empty store in memory, which the App uses until the test ends."""
    from towline.testing import memory_store

    with memory_store(towline_app) as store:
        yield store
