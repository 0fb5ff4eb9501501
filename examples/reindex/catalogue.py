"""A burst of saves makes one rebuild of the product's search index."""

import os
import time

import towline

app = towline.App()


@app.job(unique="{product_id}", unique_for=3600)
def rebuild_index(product_id: int) -> None:
    print(f"rebuilding the index of product {product_id}", flush=True)
    time.sleep(float(os.environ.get("REBUILD_SECONDS", 0)))


def save_product(product_id: int) -> towline.Receipt:
    return rebuild_index.enqueue(product_id)


if __name__ == "__main__":
    receipts = [save_product(7) for _ in range(12)]
    app.drain()
    print(f"{len(receipts)} saves made {sum(receipt.created for receipt in receipts)} job")
