"""The few routes of the Hugging Face Hub that pushing and downloading use, on loopback."""

import base64
import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

TOKEN = "hf_test"


class MockHub(ThreadingHTTPServer):
    """`repos` maps a name to its commits, each a dict of files.

    Repositories are private unless they are in `public`. `pinned` gives a repository's last commit a real one's hash,
    `requests` lists what was asked for, and a `refusal` is the status that creating a repository gets.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.repos = f"http://127.0.0.1:{self.server_port}", {}
        self.public, self.pinned, self.requests, self.refusal = set(), {}, [], None

    def add(self, name, folder, public=False):
        """Make a repository of all that `folder` holds."""
        paths = [path for path in folder.rglob("*") if path.is_file()]
        self.repos[name] = [{path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}]
        if public:
            self.public.add(name)

    def downloads(self):
        """The files that were downloaded, as `repository/path`."""
        found = [re.fullmatch(r"GET /(.*?)/resolve/[^/]+/(.*)", request) for request in self.requests]
        return {f"{match[1]}/{match[2]}" for match in found if match}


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
            answer = {"url": f"{self.server.url}/{'spaces/' * (request.get('type') == 'space')}{name}"}
            if self.server.refusal:
                return self.reply({"error": "Refused"}, self.server.refusal)
            if name in repos:  # and its visibility stays, whatever the request says
                return self.reply(answer | {"error": "You already created this repo"}, 409)
            repos[name] = [{}]
            if not (request.get("private") or request.get("visibility") == "private"):
                self.server.public.add(name)
            return self.reply(answer)
        name, action = re.match(r"/api/\w+/([^/]+/[^/]+)/(\w+)", self.path).groups()
        if action == "preupload":
            return self.reply(
                {
                    "files": [
                        file | {"uploadMode": "regular", "shouldIgnore": False} for file in json.loads(body)["files"]
                    ]
                }
            )
        files = dict(repos[name][-1])
        for line in map(json.loads, body.splitlines()):
            if line["key"] == "file":
                files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "deletedFile":
                del files[line["value"]["path"]]
        repos[name].append(files)
        sha = f"{len(repos[name]) - 1:040x}"
        return self.reply({"commitUrl": f"{self.server.url}/{name}/commit/{sha}", "commitOid": sha})

    def do_GET(self):
        route = r"(?:/api/\w+|/datasets)?/([^/]+/[^/]+)(?:/(revision|tree|resolve)/([^/]+)/?(.*))?"
        asked = unquote(urlparse(self.path).path)
        self.server.requests.append(f"{self.command} {asked}")
        match = re.fullmatch(route, asked)
        if not match or match[1] not in self.server.repos:
            return self.reply({}, 404, X_Error_Code="RepoNotFound")
        name, action, revision, path = match.groups()
        private = name not in self.server.public
        if private and self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.reply({}, 404, X_Error_Code="RepoNotFound")
        commits = {f"{number:040x}": files for number, files in enumerate(self.server.repos[name])}
        if name in self.server.pinned:
            commits[self.server.pinned[name]] = self.server.repos[name][-1]
        sha = list(commits)[-1] if revision in (None, "main") else revision
        if sha not in commits:
            return self.reply({}, 404, X_Error_Code="RevisionNotFound")
        files = commits[sha]
        digests = {key: hashlib.sha1(content).hexdigest() for key, content in files.items()}
        if action == "tree":
            return self.reply(
                [{"type": "file", "path": key, "size": len(files[key]), "oid": digests[key]} for key in files]
            )
        if action != "resolve":
            return self.reply(
                {"id": name, "sha": sha, "private": private, "siblings": [{"rfilename": key} for key in files]}
            )
        if path not in files:
            return self.reply({}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=sha)
        return self.reply(files[path], ETag=f'"{digests[path]}"', X_Repo_Commit=sha)

    do_HEAD = do_GET
