"""Stand-ins, run in pods, for the few calls that kubernetes.yml makes to Determined's master and Ray's dashboard."""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

USERS = ["admin", "determined"]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        status, reply = self.server.answer(self.path.partition("?")[0], self.headers, body)
        data = json.dumps(reply).encode()
        self.send_response(status)
        # The API server's proxy streams a reply of unknown length, and under load can cut it short.
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_POST(self):
        self.do_GET()


def determined():
    """Its users outlive it on the database's volume. As before 0.29, the value `blank` starts them with no password."""
    values, stored = json.loads(Path("/config/values.json").read_text()), Path("/data/users.json")
    if values.get("crash"):
        sys.exit(f"cannot reach the database with the password {values['db']['password']}")
    first = "" if values.get("blank") else values["initialUserPassword"]
    users = json.loads(stored.read_text()) if stored.exists() else dict.fromkeys(USERS, first)
    stored.write_text(json.dumps(users))
    sessions = {}

    def answer(path, headers, body):
        name = path.removeprefix("/api/v1/")
        if name == "master":
            return 200, {"version": values["detVersion"]}
        if name == "auth/login" and users.get(body["username"]) == body["password"]:
            token = os.urandom(8).hex()
            sessions[token] = body["username"]
            return 200, {"token": token, "user": {"id": USERS.index(body["username"]) + 1}}
        if sessions.get(headers.get("Cookie", "").removeprefix("auth=")) != "admin" or name == "auth/login":
            return 401, {"message": "invalid credentials"}
        if name == "resource-pools":
            return 200, {
                "resourcePools": [{"name": p["pool_name"], "slotsAvailable": 1} for p in values["resourcePools"]]
            }
        user = USERS[int(name.split("/")[1]) - 1]
        users[user] = body
        stored.write_text(json.dumps(users))
        for token in [token for token, owner in sessions.items() if owner == user]:
            del sessions[token]
        return 200, {"user": {"username": user}}

    return 8081, answer


def ray():
    """It lists a node for each number of GPUs in STANDIN_NODES."""

    def answer(path, headers, body):
        token = os.environ.get("RAY_AUTH_TOKEN")
        if os.environ.get("RAY_AUTH_MODE") == "token" and headers.get("X-Ray-Authorization") != f"Bearer {token}":
            return 401, {}
        nodes = [{"resources_total": {"GPU": float(gpus)}} for gpus in os.environ["STANDIN_NODES"].split()]
        return (200, {"data": {"result": {"result": nodes}}}) if path == "/api/v0/nodes" else (404, {})

    return 8265, answer


if __name__ == "__main__":
    port, answer = {"determined": determined, "ray": ray}[sys.argv[1]]()
    server = HTTPServer(("", port), Handler, bind_and_activate=False)
    # HTTPServer's own way to bind asks a name server.
    super(HTTPServer, server).server_bind()
    server.server_activate()
    server.answer = answer
    server.serve_forever()
