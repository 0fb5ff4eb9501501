SECRET_KEY = "not a secret"
INSTALLED_APPS = ["shop"]
TASKS = {"default": {"BACKEND": "towline.django.TaskBackend", "QUEUES": ["default", "mail"]}}
