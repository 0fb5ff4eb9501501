from django.apps import AppConfig


class TowlineConfig(AppConfig):
    name = "towline.django"
    label = "towline"
    verbose_name = "Towline"
