"""A module that nothing imports in a worker."""

import time

from django.tasks import task


@task
def now():
    return time.time()
