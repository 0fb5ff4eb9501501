"""`towline sql`."""

from typing import Annotated

import cyclopts
from cyclopts import Parameter

lazy from towline.outbox import table, urls
lazy from towline.outbox.database import Database
lazy from towline.outbox.trouble import require_sqlalchemy

sql = cyclopts.App(name="sql", help="Work with the SQL table.")


@sql.command
def schema(
    *,
    database: Annotated[str, Parameter(env_var="TOWLINE_DATABASE")],
    create: Annotated[bool, Parameter(negative=())] = False,
) -> None:
    """Print the SQL that creates the outbox table.

    Parameters
    ----------
    database
        The database's URL. To print, its start is enough: postgresql://, mysql:// or sqlite://.
    create
        Connect and create the table instead, unless it exists.
    """
    require_sqlalchemy()
    if create:
        target = Database(database)
        target.create_table()
        print(f"{target} has the table {table.table.name}.")
    else:
        print(table.schema(urls.parse(database).get_backend_name()), end="")
