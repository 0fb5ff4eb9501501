"""The SQL table, for Django's migrations and test runner. towline/outbox/table.py describes the same one."""

from typing import TYPE_CHECKING, Any

from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper

from towline.outbox.inserts import TABLE_NAME

if TYPE_CHECKING:
    CharField = models.CharField[str, str]
else:
    CharField = models.CharField


class NameField(CharField):
    """Tells upper from lower case on MySQL too."""

    def db_parameters(self, connection: BaseDatabaseWrapper) -> Any:
        collation = "ascii_bin" if connection.vendor == "mysql" else None
        return {**super().db_parameters(connection), "collation": collation}


class OutboxRow(models.Model):
    """Add rows with `app.outbox.add`. This model is for looking at them."""

    id = models.BigAutoField(primary_key=True)
    namespace = NameField(max_length=253)
    job_id = NameField(max_length=32)
    needs = NameField(max_length=200)
    payload = models.TextField()
    version = models.BigIntegerField(db_default=0)
    claimed_until = models.BigIntegerField(db_default=0)
    error = models.TextField(null=True)

    class Meta:
        db_table = TABLE_NAME
        indexes = (models.Index(fields=["namespace", "id"], name="towline_outbox_order"),)
