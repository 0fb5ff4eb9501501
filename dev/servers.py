"""Real servers on free loopback ports. Each keeps its port and its data across restarts."""

import json
import secrets
import socket
import ssl
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple, Self

import redis
import trustme
from redis.crc import REDIS_CLUSTER_HASH_SLOTS
lazy import httpx

from dev.kubectl import Kubectl
from dev.processes import Process, free_port, wait_until
from dev.tools import program


class Valkey(Process):
    """Options are Valkey's own, with `_` for `-`: `Valkey(folder, appendonly="yes", maxmemory="8mb")`.

    `server` is another program that reads them, such as Redis. With `tls`, `tls_url` is a second way in.
    """

    def __init__(
        self,
        folder: Path,
        *,
        server: Path | None = None,
        tls: Authority | None = None,
        **options: str | int | Path,
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        if tls:
            tls_port = free_port()
            self.tls_url = f"rediss://127.0.0.1:{tls_port}"
            files = {"tls_cert_file": tls.server_certificate, "tls_key_file": tls.server_key}
            options = {"tls_port": tls_port, "tls_auth_clients": "no", **files, **options}
        settings = {"bind": "127.0.0.1", "port": self.port, "dir": folder, "save": '""', **options}
        config = folder / "valkey.conf"
        config.write_text("".join(f"{name.replace('_', '-')} {value}\n" for name, value in settings.items()))
        super().__init__([server or program("valkey-server"), config], log=folder / "valkey.log")

    def is_ready(self) -> bool:
        try:
            with socket.create_connection(("127.0.0.1", self.port), timeout=1) as connection:
                connection.sendall(b"PING\r\n")
                return connection.recv(64).startswith((b"+PONG", b"-NOAUTH"))
        except OSError:
            return False


class Sentinel(Valkey):
    """Watches `primary` under the name `jobs`, and fails over within about a second. Its quorum is itself."""

    def __init__(self, folder: Path, primary: Valkey, *, password: str | None = None) -> None:
        super().__init__(folder)
        self.url = f"redis+sentinel://127.0.0.1:{self.port}/jobs"
        lines = [
            f"port {self.port}",
            "bind 127.0.0.1",
            f"dir {folder}",
            f"sentinel monitor jobs 127.0.0.1 {primary.port} 1",
            "sentinel down-after-milliseconds jobs 1000",
            "sentinel failover-timeout jobs 3000",
            *([f"requirepass {password}"] if password else []),
        ]
        (folder / "valkey.conf").write_text("\n".join(lines) + "\n")
        self.argv = [*self.argv, "--sentinel"]

    def primary_port(self) -> int:
        with redis.Redis("127.0.0.1", self.port) as client:
            return int(client.execute_command("SENTINEL GET-MASTER-ADDR-BY-NAME", "jobs")[1])

    def can_fail_over(self) -> bool:
        """Whether it knows a replica that is in step with the primary."""
        with redis.Redis("127.0.0.1", self.port) as client:
            replicas = client.sentinel_slaves("jobs")
        return any(each["flags"] == "slave" and each["master-link-status"] == "ok" for each in replicas)


class RedisCluster(ExitStack):
    """A primary for each folder. The slots are dealt out to them in turn."""

    def __init__(self, folders: Sequence[Path], **options: str | Path) -> None:
        super().__init__()
        self._bus_ports = [free_port() for _ in folders]
        self.nodes = [
            Valkey(folder, server=program("redis-server"), cluster_enabled="yes", cluster_port=bus, **options)
            for folder, bus in zip(folders, self._bus_ports, strict=True)
        ]

    def __enter__(self) -> Self:
        try:
            clients = [redis.Redis.from_url(self.enter_context(node).url) for node in self.nodes]
            for index, client in enumerate(clients):
                client.execute_command(
                    "CLUSTER ADDSLOTS", *range(index, REDIS_CLUSTER_HASH_SLOTS, len(clients))
                )
                client.execute_command("CLUSTER MEET", "127.0.0.1", self.nodes[0].port, self._bus_ports[0])
            wait_until(
                lambda: all(each.cluster("INFO")["cluster_state"] == "ok" for each in clients), "a cluster"
            )
        except BaseException:
            self.close()
            raise
        return self


class Authority(NamedTuple):
    pem: str
    server_certificate: Path
    server_key: Path


def private_ca(
    folder: Path, hosts: Sequence[str] = ("127.0.0.1", "localhost"), *, home_made: bool = False
) -> Authority:
    """A new certificate authority, and a certificate from it for these hosts.

    A home-made one lacks the key usage that Python asks for by default, and that other clients do not.
    """
    authority = trustme.CA()
    if home_made:
        command = "openssl req -x509 -newkey ec -pkeyopt group:P-256 -noenc -subj /CN=ca -keyout -"
        pem = subprocess.run(command.split(), capture_output=True, check=True).stdout
        authority = trustme.CA.from_pem(pem, pem)
    issued = authority.issue_cert(*hosts)
    made = Authority(authority.cert_pem.bytes().decode(), folder / "server.crt", folder / "server.key")
    issued.cert_chain_pems[0].write_to_path(made.server_certificate)
    issued.private_key_pem.write_to_path(made.server_key)
    return made


class Etcd(Process):
    def __init__(self, folder: Path) -> None:
        self.url = f"http://127.0.0.1:{free_port()}"
        argv: list[str | Path] = [
            program("etcd"),
            f"--data-dir={folder / 'etcd'}",
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            "--listen-peer-urls=http://127.0.0.1:0",
            "--unsafe-no-fsync",
        ]
        super().__init__(argv, log=folder / "etcd.log")


class ApiServer(Process):
    """kube-apiserver with RBAC, on an etcd of its own. No controller runs, so no pod ever starts.

    `kubeconfig` and `kubectl` are the administrator's. `stop` and `kill` leave etcd running.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        port = free_port()
        self.url = f"https://127.0.0.1:{port}"
        self._folder = folder
        self._etcd = Etcd(folder)
        self._token = secrets.token_hex()
        authority = private_ca(folder, home_made=True)  # as older clusters have
        self._certificate = folder / "ca.crt"
        self._certificate.write_text(authority.pem)
        self.kubeconfig = self._write_kubeconfig("admin", self._token)
        self.kubectl = Kubectl(self.kubeconfig)
        trust = ssl.create_default_context(cadata=authority.pem)
        trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
        login = {"Authorization": f"Bearer {self._token}"}
        self._client = httpx.Client(
            base_url=self.url, headers=login, verify=trust, timeout=30, trust_env=False
        )

        tokens = folder / "tokens.csv"
        tokens.write_text(f"{self._token},admin,admin,system:masters\n")
        key = authority.server_key  # It can sign tokens as well.
        argv: list[str | Path] = [
            program("kube-apiserver"),
            f"--etcd-servers={self._etcd.url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={port}",
            f"--tls-cert-file={authority.server_certificate}",
            f"--tls-private-key-file={key}",
            f"--token-auth-file={tokens}",
            "--authorization-mode=RBAC",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            "--disable-admission-plugins=ServiceAccount",
            f"--service-account-issuer={self.url}",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--shutdown-watch-termination-grace-period=1s",
        ]
        super().__init__(argv, log=folder / "kube-apiserver.log")

    def __enter__(self) -> Self:
        self._etcd.start()
        try:
            return super().__enter__()
        except BaseException:
            self._etcd.kill()
            raise

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._client.close()
        super().__exit__(kind, error, traceback)
        self._etcd.kill()

    def is_ready(self) -> bool:
        try:
            return self._client.get("/readyz").is_success
        except httpx.TransportError:
            return False

    def get(self, path: str) -> Any:
        """The object, or None if there is none."""
        response = self._client.get(path)
        return None if response.status_code == httpx.codes.NOT_FOUND else response.raise_for_status().json()

    def kubeconfig_for(self, service_account: str, namespace: str) -> Path:
        """Return a kubeconfig with only the rights of an existing service account."""
        token = self.kubectl.within(namespace)("create", "token", service_account).strip()
        return self._write_kubeconfig(f"{namespace}.{service_account}", token)

    def _write_kubeconfig(self, user: str, token: str) -> Path:
        cluster = {"server": self.url, "certificate-authority": str(self._certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": user}}],
            "current-context": "local",
        }
        path = self._folder / f"{user}.kubeconfig"
        path.write_text(json.dumps(config))
        return path
