"""A stand-in for the Hugging Face hub and for plain downloads, on loopback."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

COMMIT = "0" * 40


class Hub(BaseHTTPRequestHandler):
    """Serves `<root>/<owner>/<name>/` as a repository, and any other file under its own path."""

    def do_GET(self):
        path, root = unquote(urlparse(self.path).path), self.server.root
        api = re.fullmatch(r"/api/(?:datasets|models)/([^/]+/[^/]+)(/tree)?.*", path)
        if api and (root / api[1]).is_dir():
            files = {
                str(file.relative_to(root / api[1])): file for file in (root / api[1]).rglob("*") if file.is_file()
            }
            size = self.server.claimed_size
            tree = [
                {"type": "file", "path": n, "size": size or f.stat().st_size, "oid": COMMIT} for n, f in files.items()
            ]
            info = {"id": api[1], "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}
            return self.reply(json.dumps(tree if api[2] else info).encode())
        file = root / re.sub(r"^/(datasets/)?|resolve/[^/]+/", "", path)
        if not file.is_file() or file.name in self.server.withheld:
            return self.send_error(404)
        if self.server.hiccups:
            return self.send_error(self.server.hiccups.pop())
        if self.command == "GET":
            self.server.fetched.append(str(file.relative_to(root)))
        return self.reply(file.read_bytes())

    do_HEAD = do_GET

    def reply(self, body):
        self.send_response(200)
        for name, value in {
            "Content-Length": len(body),
            "ETag": hashlib.sha1(body).hexdigest(),
            "X-Repo-Commit": COMMIT,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serving(root):
    """Yields the server. Its `env` points every download of a child process at it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.root, server.fetched, server.withheld, server.claimed_size = root, [], set(), None
        server.hiccups = []
        url = f"http://127.0.0.1:{server.server_port}"
        server.env = {"HF_ENDPOINT": url, "GITHUB_URL": url, "ASTERISK_URL": url, "HF_HOME": str(root / ".client")}
        server.env |= {"HF_HUB_CACHE": str(root / ".client/hub"), "HF_HUB_OFFLINE": "0", "no_proxy": "127.0.0.1"}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
