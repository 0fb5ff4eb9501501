"""Towline: the no-op job of a pool on a cluster, which gets this file in a ConfigMap."""

import towline

app = towline.App()


@app.job
def noop(first: int, last: int) -> None:
    pass
