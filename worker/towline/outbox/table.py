"""The table, for Alembic and `towline sql schema`. towline/django/models.py describes the same one."""

import sqlalchemy as sa
from sqlalchemy.dialects import mysql
from sqlalchemy.schema import CreateIndex, CreateTable

from towline.outbox.inserts import TABLE_NAME

MYSQL = ("mysql", "mariadb")


def _name(length: int) -> sa.String:
    """MySQL would otherwise take "Shop" and "shop" for the same."""
    return sa.String(length).with_variant(mysql.VARCHAR(length, collation="ascii_bin"), *MYSQL)


_TEXT = sa.Text().with_variant(mysql.LONGTEXT(), *MYSQL)

metadata = sa.MetaData()

table = sa.Table(
    TABLE_NAME,
    metadata,
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), sa.Identity(), primary_key=True),
    sa.Column("namespace", _name(253), nullable=False),
    sa.Column("job_id", _name(32), nullable=False),
    sa.Column("needs", _name(200), nullable=False),
    sa.Column("payload", _TEXT, nullable=False),
    sa.Column("version", sa.BigInteger(), nullable=False, server_default=sa.text("0")),
    sa.Column("claimed_until", sa.BigInteger(), nullable=False, server_default=sa.text("0")),
    sa.Column("error", _TEXT),
    # Taking rows changes no indexed column, so it locks nothing but them.
    sa.Index("towline_outbox_order", "namespace", "id"),
    sqlite_autoincrement=True,  # or SQLite would reuse ids
)


def schema(backend: str) -> str:
    """The statements that create the table. It needs no driver and no connection."""
    dialect = sa.URL.create(backend).get_dialect()()
    statements: list[sa.ClauseElement] = [CreateTable(table), *map(CreateIndex, table.indexes)]
    text = "".join(f"{str(statement.compile(dialect=dialect)).strip()};\n" for statement in statements)
    return text.replace(" \n", "\n").replace("\t", "    ")
