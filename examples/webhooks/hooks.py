"""Delivers webhooks for many customers, so that no customer's backlog or outage delays another's."""

import os
import urllib.error
import urllib.request

import towline
from towline.middleware import Concurrency

ENDPOINT = os.environ.get("HOOKS_ENDPOINT", "http://localhost:8000")  # In a real shop, each has its own.

app = towline.App()


@app.job(
    queue="hooks",
    fair_by="{customer}",
    middleware=[Concurrency("{customer}", limit=3)],
    tries=8,
    backoff=towline.Exponential(1, cap=600),
    retry_on=(OSError,),
    timeout=30,
)
def deliver(customer: str, event: int) -> None:
    request = urllib.request.Request(f"{ENDPOINT}/{customer}", data=str(event).encode())
    try:
        urllib.request.urlopen(request, timeout=20).close()
    except urllib.error.HTTPError as error:
        if error.code == 429:
            raise towline.Retry(delay=60) from error
        if error.code < 500:
            raise towline.Fail(f"{customer} refused the event with {error.code}.") from error
        raise
