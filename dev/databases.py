"""Real PostgreSQL and MySQL servers on free loopback ports. Each keeps its port and data across restarts."""

import asyncio
import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Self

import sqlalchemy as sa

from dev.processes import STOP_SECONDS, Process, free_port
from dev.tools import PINS, install, program

UNPRIVILEGED = "nobody"


class SqlServer(Process):
    """Lives in a temporary folder of its own, since the servers refuse root and root's folders are closed.

    Unless it is `durable`, a commit does not wait for the disk.
    """

    program_name: str
    scheme: str
    driver: str
    admin: str
    admin_database: str

    def __init__(self, *, durable: bool = False) -> None:
        self.port = free_port()
        self._durable = durable

    def __enter__(self) -> Self:
        self._folder = Path(tempfile.mkdtemp(prefix=f"towline-{self.scheme}-"))
        try:
            self._as_user = _hand_over(self._folder)
            setup, serve = self._commands(self._reachable_program(), self._folder / "data")
            done = subprocess.run([*self._as_user, *setup], cwd=self._folder, capture_output=True, text=True)
            if done.returncode:
                raise RuntimeError(f"{setup[0]} exited with code {done.returncode}:\n{done.stderr}")
            super().__init__([*self._as_user, *serve], log=self._folder / "server.log", cwd=self._folder)
            return super().__enter__()
        except BaseException:
            shutil.rmtree(self._folder)
            raise

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        super().__exit__(kind, error, traceback)
        shutil.rmtree(self._folder)

    def is_ready(self) -> bool:
        try:
            self.execute("SELECT 1")
        except sa.exc.OperationalError:
            return False
        return True

    def execute(self, *statements: str) -> list[tuple[object, ...]]:
        """Run statements as the administrator, and return the rows of the last."""
        url = f"{self.scheme}+{self.driver}://{self.admin}@127.0.0.1:{self.port}/{self.admin_database}"
        engine = sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
        with engine.connect() as connection:
            for statement in statements:
                result = connection.execute(sa.text(statement))
            return [tuple(row) for row in result] if result.returns_rows else []

    def new_database(self) -> str:
        """Return the plain URL of an empty database, with a user of the same name and a password."""
        name, password = f"shop_{secrets.token_hex(4)}", secrets.token_hex(8)
        self.execute(*self._creation(name, password))
        return f"{self.scheme}://{name}:{password}@127.0.0.1:{self.port}/{name}"

    def deadlocks(self) -> int:
        """How many the server has broken since it started."""
        raise NotImplementedError

    def _commands(self, server: Path, data: Path) -> tuple[list[str | Path], list[str | Path]]:
        """The one that makes the data folder, and the one that serves it."""
        raise NotImplementedError

    def _creation(self, name: str, password: str) -> list[str]:
        raise NotImplementedError

    def _reachable_program(self) -> Path:
        """Installs it a second time if the server's user cannot get to the checkout, as under /root."""
        installed = program(self.program_name).resolve()
        if subprocess.run([*self._as_user, "test", "-x", installed]).returncode == 0:
            return installed
        prefix = self._folder / "programs"  # A copy would not do: the programs hold their own paths.
        asyncio.run(install("==".join(PINS[self.program_name]), prefix))
        return prefix / "bin" / self.program_name


class Postgres(SqlServer):
    program_name = "postgres"
    scheme = "postgresql"
    driver = "psycopg"
    admin = admin_database = "postgres"

    def stop(self) -> None:
        self._child.send_signal(signal.SIGINT)  # On SIGTERM it would wait for its clients to leave.
        self._child.wait(STOP_SECONDS)

    def kill(self) -> None:
        self._child.send_signal(signal.SIGQUIT)  # SIGKILL would leave its backends and shared memory behind.
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(STOP_SECONDS)
        super().kill()

    def deadlocks(self) -> int:
        return self.log.read_text().count("deadlock detected")  # Its statistics lag by seconds.

    def _commands(self, server: Path, data: Path) -> tuple[list[str | Path], list[str | Path]]:
        access = self._folder / "hba.conf"
        access.write_text(f"host all {self.admin} 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 password\n")
        access.chmod(0o644)
        setup = [f"--username={self.admin}", "--auth=reject", "--encoding=UTF8", "--no-locale", "--no-sync"]
        serve = [
            "--listen_addresses=127.0.0.1",
            f"--port={self.port}",
            "--unix_socket_directories=",
            f"--hba_file={access}",
            "--max_connections=200",
            f"--fsync={self._durable}",
        ]
        return [server.with_name("initdb"), *setup, data], [server, "-D", data, *serve]

    def _creation(self, name: str, password: str) -> list[str]:
        return [f"CREATE USER {name} PASSWORD '{password}'", f"CREATE DATABASE {name} OWNER {name}"]


class MySql(SqlServer):
    program_name = "mysqld"
    scheme = admin_database = "mysql"
    driver = "pymysql"
    admin = "root"

    def deadlocks(self) -> int:
        [(count,)] = self.execute(
            "SELECT count FROM information_schema.innodb_metrics WHERE name = 'lock_deadlocks'"
        )
        return int(str(count))

    def _commands(self, server: Path, data: Path) -> tuple[list[str | Path], list[str | Path]]:
        common: list[str | Path] = [
            server,
            "--no-defaults",
            f"--basedir={server.parent.parent}",
            f"--datadir={data}",
            "--performance-schema=OFF",
        ]
        if not self._durable:
            common += ["--innodb-flush-method=nosync", "--innodb-doublewrite=OFF", "--skip-log-bin"]
        serve = ["--bind-address=127.0.0.1", f"--port={self.port}", "--socket=mysql.sock", "--mysqlx=OFF"]
        return [*common, "--initialize-insecure"], [*common, *serve]

    def _creation(self, name: str, password: str) -> list[str]:
        return [
            f"CREATE DATABASE {name}",
            f"CREATE USER {name} IDENTIFIED BY '{password}'",
            f"GRANT ALL ON {name}.* TO {name}",
        ]


def _hand_over(folder: Path) -> list[str]:
    """Give the folder to the user who runs the server, and return the words that run a command as them."""
    if os.geteuid() != 0:
        return []
    user = pwd.getpwnam(UNPRIVILEGED)
    os.chown(folder, user.pw_uid, user.pw_gid)
    return ["setpriv", f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"]
