"""A stand-in for AWX's REST API: as much of it as `awx import` and awx.yml use."""

import logging
import threading
from contextlib import contextmanager
from types import SimpleNamespace

from flask import Flask, abort, request
from werkzeug.serving import make_server

from tests.standins.awx.objects import FIELDS, REFERENCES, Objects
from tests.standins.awx.surveys import Refusal, check_survey

TOKEN, USER, PASSWORD = "stand-in-token", "admin", "stand-in-password"
_ROOT = "/api/v2"
_PAGE = 3
_FOLDERS = {kind: "inventories" if kind == "inventory" else f"{kind}s" for kind in FIELDS}
_KINDS = {folder: kind for kind, folder in _FOLDERS.items()}
_RELATIONS = {
    "project": ["update"],
    "job_template": ["survey_spec", "credentials", "schedules"],
    "workflow_job_template": ["survey_spec", "workflow_nodes"],
    "workflow_job_template_node": ["success_nodes", "create_approval_template"],
}
# What a relation creates, and the field that points back.
_CHILDREN = {
    "schedules": ("schedule", "unified_job_template"),
    "workflow_nodes": ("workflow_job_template_node", "workflow_job_template"),
}


def _url(record):
    return f"{_ROOT}/{_FOLDERS[record['type']]}/{record['id']}/"


def _options(kind, without=""):
    fields = {name: {"type": "id" if name in REFERENCES else "field"} for name in FIELDS[kind] if name != without}
    return {"actions": {"POST": fields}}, {"Allow": "GET, POST, OPTIONS"}


def _application(objects):
    app = Flask(__name__)

    def shown(record):
        related = {name: _url(objects.by_id[record[name]]) for name in REFERENCES & record.keys() if record[name]}
        related |= {name: f"{_url(record)}{name}/" for name in _RELATIONS.get(record["type"], ())}
        public = {name: value for name, value in record.items() if name not in ("links", "survey", "playbooks")}
        return {**public, "url": _url(record), "related": related, "summary_fields": {}}

    def listing(records):
        filters = {name: value for name, value in request.args.items() if name not in ("page", "page_size")}
        found = [each for each in records if all(str(each[name]) == value for name, value in filters.items())]
        page = int(request.args.get("page", 1))
        following = f"{request.path}?{request.query_string.decode().partition('&page=')[0]}&page={page + 1}"
        return {
            "count": len(found),
            "next": following if page * _PAGE < len(found) else None,
            "previous": None,
            "results": [shown(each) for each in found[(page - 1) * _PAGE : page * _PAGE]],
        }

    @app.errorhandler(Refusal)
    def refuse(refusal):
        return {refusal.args[0]: [refusal.args[1]]}, 400

    @app.before_request
    def authenticate():
        login = request.authorization
        is_known = login and (login.token == TOKEN or (login.username, login.password) == (USER, PASSWORD))
        if not is_known and request.path not in ("/api/", f"{_ROOT}/"):
            abort(401)

    @app.get("/api/")
    def versions():
        return {"current_version": f"{_ROOT}/", "available_versions": {"v2": f"{_ROOT}/"}}

    @app.get(f"{_ROOT}/")
    def resources():
        return {kind if kind == "inventory" else folder: f"{_ROOT}/{folder}/" for kind, folder in _FOLDERS.items()}

    @app.route(f"{_ROOT}/<folder>/", methods=["GET", "POST", "OPTIONS"])
    def collection(folder):
        if request.method == "POST":
            return shown(objects.create(_KINDS[folder], **request.json)), 201
        return listing(objects.of(_KINDS[folder])) if request.method == "GET" else _options(_KINDS[folder])

    @app.route(f"{_ROOT}/<folder>/<int:number>/", methods=["GET", "PUT", "PATCH"])
    def one(folder, number):
        record = objects.by_id[number]
        if request.method == "GET":
            return shown(record)
        # A PUT resets what it leaves out, apart from what an object belongs to.
        kept = ("workflow_job_template", "unified_job_template", "credential")
        reset = {name: value for name, value in FIELDS[record["type"]].items() if name not in kept}
        return shown(objects.update(record, {**(reset if request.method == "PUT" else {}), **request.json}))

    @app.route(f"{_ROOT}/<folder>/<int:number>/<relation>/", methods=["GET", "POST", "OPTIONS"])
    def related(folder, number, relation):
        record, is_post = objects.by_id[number], request.method == "POST"
        if relation in _CHILDREN:
            kind, parent = _CHILDREN[relation]
            if is_post:
                return shown(objects.create(kind, **{**request.json, parent: number})), 201
            return listing(objects.of(kind, **{parent: number})) if request.method == "GET" else _options(kind, parent)
        if not is_post:
            return record.get("survey", {}) if relation == "survey_spec" else listing(objects.linked(record, relation))
        if relation == "survey_spec":
            check_survey(request.json)
            record["survey"] = request.json
        elif relation == "update":
            objects.sync(record)
        elif relation == "create_approval_template":
            record["unified_job_template"] = objects.create("workflow_approval_template", **request.json)["id"]
        else:
            objects.link(record, relation, request.json["id"], undo="disassociate" in request.json)
            return "", 204
        objects.writes += 1
        return {}

    return app


@contextmanager
def awx_server():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    objects = Objects()
    server = make_server("127.0.0.1", 0, _application(objects), threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield SimpleNamespace(url=f"http://127.0.0.1:{server.port}", objects=objects)
    finally:
        server.shutdown()
