"""A long stock sync that stops between pages when it is interrupted, and goes on from there."""

import os
import time

import towline

PAGES = int(os.environ.get("STOCK_PAGES", 20))

app = towline.App()


@app.job(queue="stock", timeout=3600)
def sync_stock() -> None:
    job = towline.current()
    first = job.resumed or 1
    print(f"syncing from page {first}", flush=True)
    for page in range(first, PAGES + 1):
        job.checkpoint(page)
        time.sleep(0.05)  # Fetch and store the page.
        job.progress(page, PAGES)
    print("synced", flush=True)


if __name__ == "__main__":
    sync_stock.enqueue()
    app.drain()
