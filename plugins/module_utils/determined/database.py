"""A PostgreSQL server of Determined's own, on loopback, beside any that the host has."""

from __future__ import annotations

import os
import pwd
import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .. import commands
from ..errors import FleetError
from ..files import NOTICE, read_text
from ..folders import hand_over
from ..provision import parts
from ..provision.host import Host
from .config import DATABASE_NAME
from .layout import DATABASE, Data, Layout
from .services import Service, fingerprint
from .settings import Settings
from .software import Software

PART = "postgresql"
_USER = "postgres"
# Each system's server package, and the major version that it has.
_SERVERS = {
    "debian-12": ("postgresql", "15"),
    "debian-13": ("postgresql", "17"),
    "ubuntu-22.04": ("postgresql", "14"),
    "ubuntu-24.04": ("postgresql", "16"),
    "rhel-9": ("postgresql-server", "13"),
    "rocky-9": ("postgresql-server", "13"),
    "amzn-2023": ("postgresql15-server", "15"),
}
# Otherwise Debian's package starts a server of its own.
_NO_MAIN_CLUSTER = Path("/etc/postgresql-common/createcluster.d/gpufleet.conf")


def _major(version_text: str) -> str:
    match = re.search(r"\(PostgreSQL\) (\d+)", version_text)
    return match[1] if match else ""


def _installed() -> dict[str, Path]:
    """The folder of each major version's programs."""
    patterns = ("usr/bin/postgres", "usr/lib/postgresql/*/bin/postgres", "usr/pgsql-*/bin/postgres")
    servers = [path for pattern in patterns for path in Path("/").glob(pattern)]
    return {_major(commands.attempt([server, "--version"]).out): server.parent for server in servers}


def dump_of(data: Data, version: str) -> Path | None:
    """The newest."""
    return max(data.dumps.glob(f"{version}-*.dump"), default=None)


class Database:
    def __init__(self, host: Host, layout: Layout, settings: Settings) -> None:
        self._host, self._layout, self._settings, self._changes = host, layout, settings, host.changes
        self._folder = settings.data.postgres
        self._image = Software(host, layout, settings, DATABASE)
        self.service = Service(layout, DATABASE)

    def _data_major(self) -> str:
        return read_text(self._folder / "PG_VERSION").strip()

    def _from_image(self, program: str, *arguments: object, options: tuple[str, ...] = ()) -> list[object]:
        run = ["docker", "run", "--rm", "--network=none", f"--entrypoint={program}", *options]
        return [*run, self._settings.postgres_image, *arguments]

    def major(self) -> str:
        """Of the server that would run. Empty for an absent image whose tag does not say."""
        if not self._settings.in_containers:
            installed = _installed()
            newest = max(installed, key=lambda major: int(major or 0), default=_SERVERS[self._host.node["os"]][1])
            return self._data_major() if self._data_major() in installed else newest
        if self._image.is_installed():
            return _major(commands.attempt(self._from_image("postgres", "--version")).out)
        return "".join(re.findall(r":(\d\d)\b[^/]*$", self._settings.postgres_image.partition("@")[0]))

    def problems(self) -> Iterator[str]:
        have = self._data_major()
        if have and (want := self.major()) not in ("", have):
            fix = "Name an image of" if self._settings.in_containers else "Install the server package of"
            yield (
                f"The database in {self._folder} is PostgreSQL {have}'s, which PostgreSQL {want} cannot open. "
                f"{fix} PostgreSQL {have}{' in determined_postgres_image' * self._settings.in_containers}."
            )

    def is_installed(self) -> bool:
        return self._image.is_installed() if self._settings.in_containers else bool(_installed())

    def fetch(self) -> None:
        if self._settings.in_containers:
            self._image.fetch()
        elif not _installed():
            packages = [_SERVERS[self._host.node["os"]][0]]
            if self._host.manager.platform.uses_apt:
                packages += [f"postgresql-{self.major()}"]
                self._host.write(_NO_MAIN_CLUSTER, f"{NOTICE}create_main_cluster = false\n")
            spec: dict[str, Any] = {"version": None, "source": None, "pins": {}, "repositories": []}
            parts.ensure(self._host, PART, {**spec, "packages": dict.fromkeys(packages, "")})
            self._changes.remove(_NO_MAIN_CLUSTER)

    def _as_its_user(self, program: str) -> list[object]:
        """Beside the running server."""
        if self._settings.in_containers:
            return ["docker", "exec", "--interactive", self.service.name, program]
        switch = ["setpriv", f"--reuid={_USER}", f"--regid={_USER}", "--init-groups"]
        return [*switch, _installed().get(self.major(), Path()) / program]

    def _client(self, program: str, *arguments: object) -> list[object]:
        server = [f"--host={self._folder}", f"--port={self._settings.db_port}", f"--username={_USER}"]
        return [*self._as_its_user(program), *server, *arguments]

    def _sql(self, statements: str) -> None:
        # A failed statement, with its password, would be logged.
        script = f"SET log_min_error_statement = panic;\n{statements}\n"
        psql = self._client("psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--set=VERBOSITY=terse")
        commands.run(psql, stdin=script, failure="PostgreSQL refused to set Determined's database up.")

    def run(self, statements: str) -> None:
        """In Determined's own database."""
        self._sql(f"\\connect {DATABASE_NAME}\n{statements}")

    def script(self) -> str:
        options = {"listen_addresses": "127.0.0.1", "port": self._settings.db_port, "max_connections": 200}
        options |= {"unix_socket_directories": self._folder, "logging_collector": "off"}
        arguments = ["-D", self._folder, *(f"--{name}={value}" for name, value in options.items())]
        if not self._settings.in_containers:
            return self.service.on_host([*self._as_its_user("postgres"), *arguments])
        container = [f"--user={_USER}", "--shm-size=1g", f"--volume={self._folder}:{self._folder}"]
        return self.service.in_container(
            [*container, "--entrypoint=postgres", self._settings.postgres_image, *arguments]
        )

    def _owner(self) -> tuple[int, int]:
        if not self._settings.in_containers:
            entry = pwd.getpwnam(_USER)
            return entry.pw_uid, entry.pw_gid
        failure = f"{self._settings.postgres_image} has no user {_USER}. Name PostgreSQL's own image, or one like it."
        uid, gid = re.findall(r"id=(\d+)", commands.run(self._from_image("id", _USER), failure=failure))[:2]
        return int(uid), int(gid)

    def _create(self) -> None:
        """Under another name first, so that a folder which is there is whole."""
        draft = self._folder.with_suffix(".new")
        self._changes.remove(draft)
        self._changes.folder(draft, 0o700, self._owner())
        # The locale C sorts alike under every C library, so the data can move between a package and an image.
        arguments = ["-D", draft, "--encoding=UTF8", "--locale=C", "--auth-local=peer", "--auth-host=scram-sha-256"]
        options = (f"--user={_USER}", f"--volume={draft}:{draft}")
        in_image = self._from_image("initdb", *arguments, options=options)
        initdb = in_image if self._settings.in_containers else [*self._as_its_user("initdb"), *arguments]
        commands.run(initdb, failure=f"No database could be made in {self._folder}. Check determined_data_dir.")
        draft.replace(self._folder)

    def _wait(self) -> None:
        deadline, crashes = time.monotonic() + self._settings.join_timeout, self.service.crashes()
        while commands.attempt(self._client("pg_isready", "--dbname=postgres")).code:
            if time.monotonic() > deadline or self.service.crashes() > crashes + 1:
                raise FleetError(f"PostgreSQL does not start.\n{self.service.log_tail()}")
            time.sleep(0.3)

    def ensure_running(self) -> None:
        changes, script = self._changes, self.script()
        if not self._data_major() and changes.needed(f"create a database in {self._folder}"):
            self._create()
        is_due = self._layout.record(DATABASE).get("running") != fingerprint(script)
        if is_due and changes.needed("configure PostgreSQL"):
            self.service.stop_and_hold()
            owner = self._owner()
            if self._folder.stat().st_uid != owner[0]:
                hand_over(self._folder, owner)
        self.service.write(script, changes)
        if (is_due or not self.service.is_on()) and changes.needed("start PostgreSQL"):
            self.service.start()
        if not changes.check_mode:
            self._wait()
        self._layout.write_record(DATABASE, {"running": fingerprint(script)}, changes)

    def ensure_login(self, password: str) -> None:
        name, literal = DATABASE_NAME, password.replace("'", "''")
        self._sql(
            f"SELECT 'CREATE ROLE {name} LOGIN' "
            f"WHERE NOT EXISTS (SELECT FROM pg_roles WHERE rolname = '{name}')\\gexec\n"
            f"ALTER ROLE {name} PASSWORD '{literal}';\n"
            f"SELECT 'CREATE DATABASE {name} OWNER {name}' "
            f"WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = '{name}')\\gexec"
        )

    @staticmethod
    def _pipe(argv: list[object], failure: str, **streams: Any) -> None:
        """A dump may be larger than memory."""
        done = subprocess.run(list(map(str, argv)), stderr=subprocess.PIPE, cwd="/", check=False, **streams)
        if done.returncode:
            raise FleetError(f"{failure}\n{done.stderr.decode(errors='replace').strip()[-800:]}")

    def dump(self, version: str) -> Path:
        dumps = self._settings.data.dumps
        dumps.mkdir(mode=0o700, exist_ok=True)
        draft, file = dumps / "unfinished", dumps / f"{version}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}.dump"
        try:
            with draft.open("wb") as target:
                failure = f"The database could not be dumped, so its version stays. Check the free space of {dumps}."
                self._pipe(
                    self._client("pg_dump", "--format=custom", DATABASE_NAME),
                    failure,
                    stdin=subprocess.DEVNULL,
                    stdout=target,
                )
                os.fsync(target.fileno())
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
        return file

    def restore(self, file: Path) -> None:
        """The present database goes only once the dump is whole in another."""
        name, draft = DATABASE_NAME, f"{DATABASE_NAME}_restored"
        self._sql(f"DROP DATABASE IF EXISTS {draft};\nCREATE DATABASE {draft} OWNER {name};")
        with file.open("rb") as source:
            restore = self._client("pg_restore", "--exit-on-error", f"--dbname={draft}")
            self._pipe(restore, f"{file} could not be restored.", stdin=source, stdout=subprocess.DEVNULL)
        self._sql(f"DROP DATABASE IF EXISTS {name};\nALTER DATABASE {draft} RENAME TO {name};")
