"""`helm test`: one replica of the operator leads, and Valkey takes the operator's password."""

import os
import socket
import sys
import time
from urllib.request import urlopen

import redis

TAKEOVER_SECONDS = 30


def leaders() -> int:
    replicas = {found[4][0] for found in socket.getaddrinfo(os.environ["OPERATOR"], 8080)}
    hosts = (f"[{address}]" if ":" in address else address for address in replicas)
    pages = (urlopen(f"http://{host}:8080/metrics", timeout=5).read() for host in hosts)
    return sum(b"\ntowline_operator_leader 1" in page for page in pages)


def await_leader() -> None:
    for _ in range(TAKEOVER_SECONDS):
        try:
            if leaders() == 1:
                return
        except OSError as error:
            print(f"The operator does not answer: {error}")
        time.sleep(1)
    sys.exit("No replica of the operator leads. See its log.")


await_leader()
print("One replica of the operator leads.")
if url := os.environ.get("VALKEY_URL"):
    redis.Redis.from_url(url, password=os.environ["VALKEY_PASSWORD"]).ping()
    print("Valkey takes the operator's password.")
