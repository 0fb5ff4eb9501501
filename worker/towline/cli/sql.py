"""`towline sql`."""

import cyclopts

sql = cyclopts.App(name="sql", help="Work with the SQL table.")
