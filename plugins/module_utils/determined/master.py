"""Brings the head's database and master to their settings."""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..errors import FleetError, raise_any
from ..files import NOTICE, dump_state, read_text
from ..packages.manager import LONG
from ..provision.host import Host
from ..versions import numbers
from . import config, logins, tls
from .api import OPERATOR, Master, MasterError
from .database import Database, dump_of
from .layout import CONFIG_FOLDER, MASTER, Layout, config_file
from .restart import Switches
from .services import Service, fingerprint
from .settings import Settings
from .software import Software


class Head:
    def __init__(self, host: Host, layout: Layout, settings: Settings, cluster: Mapping[str, Any]) -> None:
        self._layout, self._settings, self._cluster, self._changes = layout, settings, cluster, host.changes
        self._service, self._software = Service(layout, MASTER), Software(host, layout, settings, MASTER)
        self._database = Database(host, layout, settings)
        self._before = layout.record(MASTER)
        self._switches = Switches(layout)
        self.dump: Path | None = None

    def _script(self) -> str:
        settings = self._settings
        if not settings.in_containers:
            return self._service.on_host(["/usr/bin/determined-master"])
        # It reads checkpoints to serve them.
        shared = [CONFIG_FOLDER, *filter(None, [settings.checkpoints])]
        return self._service.in_container([*(f"--volume={path}:{path}:ro" for path in shared), settings.image(MASTER)])

    def _write(self, texts: Mapping[Path, str]) -> None:
        self._changes.folder(CONFIG_FOLDER)
        for path, text in texts.items():
            if path == self._service.script:
                self._service.write(text, self._changes)
            elif text:
                self._changes.file(path, text, 0o600, show=config.masked)
            else:
                self._changes.remove(path)

    def _change_version(self) -> None:
        data, wanted = self._settings.data, self._settings.version
        if data.version not in ("", wanted) and self._changes.needed(f"dump the database of {data.version}"):
            earlier = dump_of(data, wanted) if numbers(wanted) < numbers(data.version) else None
            self.dump = self._database.dump(data.version)
            if earlier and self._changes.needed(f"restore {earlier}"):
                self._database.restore(earlier)
        data.note_version(wanted, self._changes)

    def _wait(self, master: Master, wanted: str) -> None:
        """A migration may take long, so one that goes on is waited for."""
        patience = LONG if self.dump or self._before.get("version", wanted) != wanted else self._settings.join_timeout
        deadline, crashes = time.monotonic() + patience, self._service.crashes()
        while True:
            try:
                if (version := master.version()) == wanted:
                    return
                problem = f"The master reports version {version}. Check the source of its package or image."
                deadline = 0
            except MasterError as error:
                problem = str(error)
            if self._service.crashes() > crashes + 1:
                problem, deadline = "The master does not start. Check determined_master_settings and the pools.", 0
            if time.monotonic() > deadline:
                raise FleetError(f"{problem}\n{self._service.log_tail()}")
            time.sleep(0.3)

    def _go_back(self, texts: dict[Path, str], password: str) -> str:
        """Returns what the user should know of it."""
        data = self._settings.data
        if not self._before.get("running"):
            return ""
        if self._before["version"] != data.version:
            return (
                f"\nMend that and run again, or go back with determined_version {self._before['version']} and "
                f"determined_rollback. The dumps are in {data.dumps}."
            )
        with contextlib.suppress(FleetError, ValueError):
            # The database keeps its new port and password.
            earlier = json.loads(texts[config_file(MASTER)].removeprefix(NOTICE))
            texts[config_file(MASTER)] = config.render({**earlier, "db": config.database(self._settings, password)})
            self._service.stop_and_hold()
            self._write(texts)
            self._service.start()
            master = Master.of(self._layout)
            self._wait(master, self._before["version"])
            self._switches.restore(master)
            return "\nThe master runs again with its earlier settings."
        return "\nThe master does not start with its earlier settings either."

    def _restart(self, texts: Mapping[Path, str], master: Master, password: str, *, needs_idle: bool) -> None:
        earlier = {path: read_text(path) for path in texts}
        self._switches.save(needs_idle=needs_idle)
        try:
            self._service.stop_and_hold()
            self._database.ensure_running()
            self._database.ensure_login(password)
            self._change_version()
            self._switches.forget_the_masters_own(self._database)
            self._write(texts)
            self._software.install()
            self._service.start()
            self._wait(master, self._settings.version)
        except (FleetError, OSError) as error:
            raise FleetError(f"{error}{self._go_back(earlier, password)}") from None

    def ensure(self, *, needs_idle: bool) -> list[dict[str, str]]:
        settings, layout, changes = self._settings, self._layout, self._changes
        place = {"install": settings.install, "data_dir": settings.data_dir}
        if not self._before:
            layout.write_record(MASTER, place, changes)
        settings.data.prepare(changes, in_containers=settings.in_containers)
        passwords = logins.keep(settings, changes)
        certificate, key = tls.ensure(settings, self._cluster["tls_name"], changes)
        raise_any(self._database.problems())
        access = {name: self._cluster[name] for name in ("address", "port", "tls_name")}
        access |= {"certificate": certificate, "password": passwords[OPERATOR]}
        master = Master(access, None if changes.check_mode else layout.session)
        texts = {
            config_file(MASTER): config.render(config.master(settings, self._cluster, passwords)),
            config.CERTIFICATE: certificate,
            config.KEY: key,
            self._service.script: self._script(),
        }
        wanted = fingerprint(*texts.values(), self._database.script(), settings.version)
        is_current = self._before.get("running") == wanted and all(read_text(p) == text for p, text in texts.items())
        is_current = is_current and self._service.is_on() and self._software.is_installed()
        if not is_current and changes.needed("start the master"):
            self._restart(texts, master, passwords["database"], needs_idle=needs_idle)
        else:
            self._database.ensure_running()
            self._change_version()
            self._write(texts)
            if changes.check_mode and changes.actions:
                return []
            self._wait(master, settings.version)
        changes.file(layout.access, dump_state(access), 0o600, show=config.masked)
        record = {**self._cluster, **place, "certificate": fingerprint(certificate), "running": wanted}
        layout.write_record(MASTER, record, changes)
        logins.ensure_operator(master, passwords["admin"], changes)
        if not changes.check_mode:
            self._switches.restore(master)
        return list(logins.ensure_built_in(master, settings, passwords["admin"], changes))
