from django.db import models


class Order(models.Model):
    product = models.CharField(max_length=100)
    paid = models.BooleanField(default=False)
    receipt_sent = models.BooleanField(default=False)
