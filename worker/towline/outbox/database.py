"""One auto-commit connection to the application's database, whose errors are put into words."""

import contextlib
import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from towline.outbox import urls
from towline.outbox.table import MYSQL, table
from towline.outbox.trouble import CHECK_URL, DatabaseTrouble

# Without these, a server that vanishes would hold the relay for as long as TCP keeps hoping.
_LIBPQ = {"connect_timeout": 10, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 30_000}
_MYSQL = {"connect_timeout": 10, "read_timeout": 60, "write_timeout": 60}
_DRIVER_DEFAULTS: dict[str, dict[str, Any]] = {
    # A prepared plan would outlive the table size that it was made for, and trips up PgBouncer.
    "psycopg": _LIBPQ | {"prepare_threshold": None},
    "psycopg2": _LIBPQ,
    "mysqldb": _MYSQL,
    "pymysql": _MYSQL,
    "pysqlite": {"timeout": 30},
}

_REFUSED = re.compile(r"authentication|password|denied|does not exist|unknown database|pg_hba", re.IGNORECASE)
_BAD_OPTION = re.compile(r"invalid connection option|unexpected keyword|invalid keyword")


class Database:
    """Connects on first use, and again after an error. Raises only DatabaseTrouble."""

    def __init__(self, url: str) -> None:
        self._url = urls.with_driver(urls.parse(url))
        self.backend = self._url.get_backend_name()
        if self.backend == "sqlite" and self._url.database in (None, "", ":memory:"):
            raise urls.invalid("names no file, as sqlite:////data/shop.db does")
        self._engine = self._create_engine()
        self._connection: sa.Connection | None = None
        self._may_create_file = False

    def __str__(self) -> str:
        url = self._url
        return str(sa.URL.create(self.backend, host=url.host, port=url.port, database=url.database))

    @property
    def source(self) -> str:
        """Names this table in Redis. The user and the options may choose a schema, so they count."""
        options = [
            self._url.query.get(name) for name in ("host", "port", "options", "unix_socket", "service")
        ]
        return hashlib.sha256(f"{self} {self._url.username} {options}".encode()).hexdigest()[:12]

    @property
    def connected(self) -> bool:
        return self._connection is not None

    @contextlib.contextmanager
    def connection(self) -> Iterator[sa.Connection]:
        connection = self._connection = self._connection or self._connect()
        try:
            yield connection
        except sa.exc.DBAPIError as error:
            trouble = self._explain(error, connection)
            self.close()
            raise trouble from None

    def create_table(self) -> None:
        self._may_create_file = True
        with self.connection() as connection:
            try:
                table.create(connection, checkfirst=True)
            except sa.exc.DBAPIError as error:
                message = f"{self} did not create {table.name} ({self._cause(error)}). Use a user who may."
                raise DatabaseTrouble("DatabaseFailing", message) from None

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.invalidate()  # closes it without a word to a server that may be gone
            connection.close()

    def _create_engine(self) -> sa.Engine:
        defaults = _DRIVER_DEFAULTS.get(self._url.get_driver_name(), {})
        try:
            return sa.create_engine(
                self._url,
                isolation_level="AUTOCOMMIT",
                poolclass=sa.NullPool,
                connect_args={name: value for name, value in defaults.items() if name not in self._url.query},
            )
        except (ImportError, sa.exc.NoSuchModuleError) as error:
            raise DatabaseTrouble(
                "DatabaseDriverMissing",
                f"The driver of {self._url.drivername}:// cannot be loaded ({self._cause(error)}). "
                f"Install it in the image, or start the URL with {self.backend}:// to use one that is there.",
            ) from None
        except (sa.exc.ArgumentError, TypeError, ValueError) as error:
            raise self._bad_option(error) from None

    def _connect(self) -> sa.Connection:
        try:
            if self.backend == "sqlite" and not (self._may_create_file or "uri" in self._url.query):
                Path(self._url.database or "").stat()  # connecting would create it
            connection = self._engine.connect()
            self._prepare(connection)
        except Exception as error:  # drivers raise all sorts before they have a connection
            if _BAD_OPTION.search(str(error)):
                raise self._bad_option(error) from None
            if not _REFUSED.search(str(error)):
                raise self._unreachable(error) from None
            raise DatabaseTrouble(
                "DatabaseRefused",
                f"{self} refused the user, the password or the name ({self._cause(error)}). {CHECK_URL}.",
            ) from None
        return connection

    def _prepare(self, connection: sa.Connection) -> None:
        if self.backend in MYSQL:
            # Its default level also locks the gaps between rows, where the application inserts.
            connection.exec_driver_sql("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
        elif self.backend == "sqlite":
            # Its text may hold any bytes, and one bad row must not fail the read of the others.
            sqlite: Any = connection.connection.driver_connection
            sqlite.text_factory = lambda data: data.decode(errors="surrogateescape")

    def _explain(self, error: sa.exc.DBAPIError, connection: sa.Connection) -> DatabaseTrouble:
        if error.connection_invalidated:
            return self._unreachable(error)
        with contextlib.suppress(sa.exc.SQLAlchemyError):
            if not sa.inspect(connection).has_table(table.name):
                return DatabaseTrouble(
                    "DatabaseTableMissing",
                    f"{self} has no table {table.name}. Create it with `towline sql schema --create`, "
                    "or run your migrations.",
                )
        return DatabaseTrouble(
            "DatabaseFailing",
            f"{self} answered with an error ({self._cause(error)}). Check that the user may select, "
            f"update and delete in {table.name}, and that the table is as `towline sql schema` prints it.",
        )

    def _unreachable(self, error: Exception) -> DatabaseTrouble:
        return DatabaseTrouble(
            "DatabaseUnreachable",
            f"{self} cannot be reached ({self._cause(error)}). {CHECK_URL}, and that the database is up.",
        )

    def _bad_option(self, error: Exception) -> DatabaseTrouble:
        return urls.invalid(
            f"has an option that {self._url.get_driver_name()} refuses ({self._cause(error)})"
        )

    def _cause(self, error: Exception) -> str:
        """The driver's first line, without the statement that SQLAlchemy adds."""
        cause = str(getattr(error, "orig", None) or error)
        for password in (self._url.password, *self._url.normalized_query.get("password", ())):
            if password:
                cause = cause.replace(password, "***")
        return " ".join(cause.strip().partition("\n")[0].split())[:300].rstrip(".")
