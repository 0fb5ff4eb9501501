"""Reads a database's URL as people keep it in a Secret, and finds an installed driver for it."""

import importlib
from typing import NamedTuple

import sqlalchemy as sa

from towline.outbox.trouble import CHECK_URL, DatabaseTrouble


class Driver(NamedTuple):
    module: str
    package: str


_MYSQL = {"mysqldb": Driver("MySQLdb", "mysqlclient"), "pymysql": Driver("pymysql", "PyMySQL[rsa]")}

# For each backend, by SQLAlchemy's names and in order of preference.
_DRIVERS = {
    "postgresql": {
        "psycopg": Driver("psycopg", "psycopg[binary]"),
        "psycopg2": Driver("psycopg2", "psycopg2-binary"),
    },
    "mysql": _MYSQL,
    "mariadb": _MYSQL,
    "sqlite": {"pysqlite": Driver("sqlite3", "a Python with sqlite3")},
}
_ALIASES = {"postgres": "postgresql", "postgis": "postgresql", "sqlite3": "sqlite"}
_ASYNC_DRIVERS = {"asyncpg", "psycopg_async", "aiomysql", "asyncmy", "aiosqlite"}


def parse(text: str) -> sa.URL:
    """An error never quotes the text, since there is no telling where a password is in a broken URL."""
    try:
        url = sa.make_url(text.strip())
    except sa.exc.ArgumentError, ValueError:
        raise invalid("is not of the form postgresql://user:password@host/name") from None
    backend, _, driver = url.drivername.partition("+")
    backend = _ALIASES.get(backend, backend)
    if backend not in _DRIVERS:
        raise invalid("does not start with postgresql://, mysql:// or sqlite://")
    if url.password is not None and text.count("@") > 1 + (url.username or "").count("@"):
        raise invalid("has an @ too many, which in a password is written %40")
    # The application's own URL may name an async driver, and the relay is a thread.
    return url.set(drivername=f"{backend}+{driver}" if driver and driver not in _ASYNC_DRIVERS else backend)


def with_driver(url: sa.URL) -> sa.URL:
    if "+" in url.drivername:
        return url
    drivers = _DRIVERS[url.drivername]
    for name, driver in drivers.items():
        try:
            importlib.import_module(driver.module)
        except ImportError:
            continue
        return url.set(drivername=f"{url.drivername}+{name}")
    packages = " or ".join(driver.package for driver in drivers.values())
    raise DatabaseTrouble(
        "DatabaseDriverMissing",
        f"No driver for {url.drivername} is installed. Install {packages} in the image.",
    )


def invalid(fault: str) -> DatabaseTrouble:
    return DatabaseTrouble("DatabaseUrlInvalid", f"The database URL {fault}. {CHECK_URL}.")
