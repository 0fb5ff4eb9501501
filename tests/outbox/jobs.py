"""What the tests' workers load. Each run leaves its number in a list outside the namespace."""

import os

import redis

import towline

app = towline.App()
witness = redis.Redis.from_url(os.environ["WITNESS_URL"])


@app.job
def note(what: int):
    witness.rpush(f"{app.client.namespace}:ran", what)
