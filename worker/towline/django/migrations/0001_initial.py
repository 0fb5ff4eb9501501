from django.db import migrations, models

from towline.django.models import NameField


class Migration(migrations.Migration):
    initial = True

    operations = (
        migrations.CreateModel(
            name="OutboxRow",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("namespace", NameField(max_length=253)),
                ("job_id", NameField(max_length=32)),
                ("needs", NameField(max_length=200)),
                ("payload", models.TextField()),
                ("version", models.BigIntegerField(db_default=0)),
                ("claimed_until", models.BigIntegerField(db_default=0)),
                ("error", models.TextField(null=True)),
            ],
            options={
                "db_table": "towline_outbox",
                "indexes": [models.Index(fields=["namespace", "id"], name="towline_outbox_order")],
            },
        ),
    )
