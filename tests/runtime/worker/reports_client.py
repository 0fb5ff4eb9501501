"""Uses the reports example as a customer would. It needs only Python, so that it runs in a pod too."""

import json
import sys
import time
import urllib.error
import urllib.request


def ask(method, path):
    try:
        with urllib.request.urlopen(
            urllib.request.Request(sys.argv[1] + path, method=method), timeout=60
        ) as reply:
            return json.load(reply)
    except urllib.error.HTTPError as error:
        return error.code


short, long = ("/reports/" + ask("POST", f"/reports?pages={pages}")["id"] for pages in (3, 100_000))
assert ask("GET", f"{short}/result") == {"pages": 3, "total_cents": 600}
assert ask("GET", short) == {"state": "succeeded", "pages_done": 3}
while not (seen := ask("GET", long))["pages_done"]:
    time.sleep(0.05)
assert seen["state"] == "running"
assert (ask("DELETE", long), ask("GET", f"{long}/result")) == ({"cancelled": True}, 409)
assert (ask("GET", long)["state"], ask("DELETE", short)) == ("cancelled", {"cancelled": False})
assert ask("GET", "/reports/unknown") == 404
print("as expected")
