from shop.worker import app

from orders.models import Order


@app.job
def charge(order_id: int) -> None:
    Order.objects.filter(id=order_id).update(paid=True)


@app.job
async def send_receipt(order_id: int) -> None:
    order = await Order.objects.aget(id=order_id)
    print(f"Thank you for ordering {order.product}.", flush=True)
    order.receipt_sent = True
    await order.asave(update_fields=["receipt_sent"])
