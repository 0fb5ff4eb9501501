"""Finds the application that `module:attribute` names."""

import importlib
import sys
from pathlib import Path
from typing import Protocol

from towline.define.registry import Registry
from towline.errors import TowlineError


class HasRegistry(Protocol):
    registry: Registry


def load_app[A: HasRegistry](path: str, app_class: type[A]) -> A:
    """Looks in the working directory first, as `python -m` does."""
    module_name, _, attribute = path.partition(":")
    if not all(part.isidentifier() for part in [*module_name.split("."), attribute]):
        raise TowlineError(f"{path!r} does not name an application. Write it as in shop.jobs:app.")
    sys.path.insert(0, str(Path.cwd()))
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise
        raise TowlineError(
            f"No module named {error.name!r} is in {Path.cwd()} or installed. Check the name and the image."
        ) from None
    app = getattr(module, attribute, None)
    if not isinstance(app, app_class):
        raise TowlineError(f"{module_name} has no towline.App named {attribute!r}. Check the name after ':'.")
    for define_jobs in app.registry.on_load:
        define_jobs()
    for job in app.registry.jobs.values():
        job.codec.prepare()
        if "keep" in job.options:
            job.results.prepare()
    return app
