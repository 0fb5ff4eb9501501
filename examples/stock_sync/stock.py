"""A long stock sync that stops between pages when it is interrupted, and goes on from there."""

import os
import time
from pathlib import Path

import towline

PAGES = int(os.environ.get("STOCK_PAGES", 20))
BOOKMARK = Path("stock-bookmark")  # In a real shop, a row in its database.

app = towline.App()


@app.job(queue="stock", timeout=3600)
def sync_stock() -> None:
    job = towline.current()
    first = int(BOOKMARK.read_text()) if BOOKMARK.exists() else 1
    print(f"syncing from page {first}", flush=True)
    for page in range(first, PAGES + 1):
        job.checkpoint()
        time.sleep(0.05)  # Fetch and store the page.
        BOOKMARK.write_text(str(page + 1))
    BOOKMARK.unlink(missing_ok=True)
    print("synced", flush=True)


if __name__ == "__main__":
    sync_stock.enqueue()
    app.drain()
