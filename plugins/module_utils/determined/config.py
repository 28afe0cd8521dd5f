"""The files of the master and the agent. They are JSON, which is YAML too."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from ..errors import without_logins
from ..files import NOTICE
from ..versions import numbers
from .layout import CONFIG_FOLDER
from .settings import Settings

Config = dict[str, Any]
CERTIFICATE, KEY = CONFIG_FOLDER / "master.crt", CONFIG_FOLDER / "master.key"
# The agent's own copy, which changes only when the agent is stopped.
TRUSTED = CONFIG_FOLDER / "trusted.crt"
DATABASE_NAME = "determined"
_SECRET = re.compile(r'(?im)("[^"\n]*(?:password|secret|key|token|auth)[^"\n]*": )".*"|("\w+=).*"')


def _merged(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> Config:
    both = {key for key in theirs if isinstance(ours.get(key), dict) and isinstance(theirs[key], dict)}
    return {**ours, **theirs, **{key: _merged(ours[key], theirs[key]) for key in both}}


def _has_newer_keys(settings: Settings) -> bool:
    """A key that they do not know stops both programs."""
    return numbers(settings.version) >= (0, 29)


def render(config: Config) -> str:
    # YAML has no surrogate pairs.
    return f"{NOTICE}{json.dumps(config, indent=2, sort_keys=True, ensure_ascii=False)}\n"


def masked(text: str) -> str:
    """For --diff. The values of tasks' environment variables count as secrets too."""
    if not text.startswith(NOTICE):
        return "(not shown, as it may hold passwords)\n"
    return without_logins(
        _SECRET.sub(lambda match: f'{match[1]}"********"' if match[1] else f'{match[2]}********"', text)
    )


def database(settings: Settings, password: str) -> Config:
    # The master pastes the password into a URL.
    login = {"user": DATABASE_NAME, "password": quote(password, safe="")}
    return {"host": "127.0.0.1", "port": str(settings.db_port), "name": DATABASE_NAME, **login}


def master(settings: Settings, cluster: Mapping[str, Any], passwords: Mapping[str, str]) -> Config:
    security: Config = {}
    if _has_newer_keys(settings):
        security["initial_user_password"] = passwords["admin"]
    if settings.tls_enabled:
        security["tls"] = {"cert": str(CERTIFICATE), "key": str(KEY)}
    storage = {"type": "shared_fs", "host_path": settings.checkpoints}
    config: Config = {
        "port": settings.port,
        "db": database(settings, passwords["database"]),
        "security": security,
        "log": {"color": False},
        "telemetry": {"enabled": False},
        "resource_manager": {
            "type": "agent",
            "default_aux_resource_pool": cluster["aux_pool"],
            "default_compute_resource_pool": cluster["compute_pool"],
        },
        "resource_pools": settings.resource_pools,
        "checkpoint_storage": {"type": "s3", **settings.checkpoint_s3} if settings.checkpoint_s3 else storage,
    }
    if settings.task_image:
        config["task_container_defaults"] = {"image": dict.fromkeys(("cpu", "cuda"), settings.task_image)}
    return _merged(config, settings.master_settings)


def agent(settings: Settings, pool: str, access: Mapping[str, Any]) -> Config:
    config: Config = {
        "master_host": access["address"],
        "master_port": access["port"],
        "agent_id": settings.name,
        "resource_pool": pool,
        # With auto, a node whose driver fails would join with a CPU slot.
        "slot_type": "cuda" if settings.gpus else "cpu",
    }
    if _has_newer_keys(settings):
        config["log"] = {"level": "info", "color": False}
    if access["certificate"]:
        trust = {"enabled": True, "master_cert": str(TRUSTED), "master_cert_name": access["tls_name"]}
        config["security"] = {"tls": trust}
    return _merged(config, settings.agent_settings)
