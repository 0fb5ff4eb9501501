"""A worker loads this before Django is set up, so it imports no models."""

import towline.django

app = towline.django.App(settings="shop.settings")
