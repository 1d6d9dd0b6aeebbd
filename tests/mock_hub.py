"""The few routes of the Hugging Face Hub that pushing and downloading use, on loopback."""

import base64
import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

TOKEN = "hf_test"


class MockHub(ThreadingHTTPServer):
    """`repos` maps a name to its commits, each a dict of files. Every repository is private."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.repos = f"http://127.0.0.1:{self.server_port}", {}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, content, status=200, **headers):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def do_POST(self):
        body, repos = self.rfile.read(int(self.headers["Content-Length"])), self.server.repos
        if self.path == "/api/validate-yaml":
            return self.reply({})
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.reply({"error": "Invalid token"}, 401)
        if self.path == "/api/repos/create":
            request = json.loads(body)
            name = f"{request['organization'] or 'user'}/{request['name']}"
            repos.setdefault(name, [{}])
            return self.reply({"url": f"{self.server.url}/{'spaces/' * (request.get('type') == 'space')}{name}"})
        name, action = re.match(r"/api/\w+/([^/]+/[^/]+)/(\w+)", self.path).groups()
        if action == "preupload":
            return self.reply(
                {
                    "files": [
                        file | {"uploadMode": "regular", "shouldIgnore": False} for file in json.loads(body)["files"]
                    ]
                }
            )
        files = [line["value"] for line in map(json.loads, body.splitlines()) if line["key"] == "file"]
        repos[name].append(repos[name][-1] | {file["path"]: base64.b64decode(file["content"]) for file in files})
        sha = f"{len(repos[name]) - 1:040x}"
        return self.reply({"commitUrl": f"{self.server.url}/{name}/commit/{sha}", "commitOid": sha})

    def do_GET(self):
        route = r"(?:/api/\w+|/datasets)?/([^/]+/[^/]+)(?:/(revision|tree|resolve)/([^/]+)/?(.*))?"
        match = re.fullmatch(route, unquote(urlparse(self.path).path))
        if not match or match[1] not in self.server.repos or self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.reply({}, 404, X_Error_Code="RepoNotFound")
        name, action, revision, path = match.groups()
        index = len(self.server.repos[name]) - 1 if revision in (None, "main") else int(revision, 16)
        files, sha = self.server.repos[name][index], f"{index:040x}"
        digests = {key: hashlib.sha1(content).hexdigest() for key, content in files.items()}
        if action == "tree":
            return self.reply(
                [{"type": "file", "path": key, "size": len(files[key]), "oid": digests[key]} for key in files]
            )
        if action != "resolve":
            return self.reply({"id": name, "sha": sha, "siblings": [{"rfilename": key} for key in files]})
        if path not in files:
            return self.reply({}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=sha)
        return self.reply(files[path], ETag=f'"{digests[path]}"', X_Repo_Commit=sha)

    do_HEAD = do_GET
