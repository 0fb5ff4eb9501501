from django.core.management import BaseCommand
from django.db import connection, transaction
from orders.jobs import charge, send_receipt
from orders.models import Order
from shop.worker import app

import towline

IN_STOCK = {"rope", "anchor", "buoy"}


class OutOfStock(Exception):
    pass


def place_order(product: str) -> Order:
    with transaction.atomic():
        order = Order.objects.create(product=product)
        app.outbox.add(connection, towline.Chain(charge.bind(order.id), send_receipt.bind(order.id)))
        if product not in IN_STOCK:
            raise OutOfStock  # takes back the order and its jobs together
    return order


class Command(BaseCommand):
    help = "Places an order for each product."

    def add_arguments(self, parser):
        parser.add_argument("products", nargs="+")

    def handle(self, *, products, **options):
        for product in products:
            try:
                self.stdout.write(f"Order {place_order(product).id}: {product}")
            except OutOfStock:
                self.stdout.write(f"Out of stock: {product}")
