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
        fault = None
        if self.command == "GET":
            self.server.fetched.append(str(file.relative_to(root)))
            fault = self.server.faults.pop(0) if self.server.faults else None
        if isinstance(fault, int):
            return self.send_error(fault)
        return None if fault == "hang up" else self.reply(file.read_bytes(), cut_short=fault == "cut short")

    do_HEAD = do_GET

    def reply(self, body, cut_short=False):
        wanted = re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", "")) if self.server.resumes else None
        start = int(wanted[1]) if wanted else 0
        self.send_response(206 if wanted else 200)
        headers = {"Content-Length": len(body) - start, "ETag": hashlib.sha1(body).hexdigest(), "X-Repo-Commit": COMMIT}
        if wanted:
            headers["Content-Range"] = f"bytes {start}-{len(body) - 1}/{len(body)}"
            self.server.resumed_at.append(start)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[start : (start + len(body)) // 2 if cut_short else None])

    def log_message(self, *_):
        pass


@contextmanager
def serving(root):
    """Yields the server. Its `env` points every download of a child process at it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.root, server.fetched, server.withheld, server.claimed_size = root, [], set(), None
        server.hiccups = []  # statuses, for any request for a file
        server.faults = []  # for its transfers, in order: a status, "hang up" or "cut short"
        server.resumes, server.resumed_at = True, []
        url = f"http://127.0.0.1:{server.server_port}"
        server.env = {"HF_ENDPOINT": url, "GITHUB_URL": url, "ASTERISK_URL": url, "HF_HOME": str(root / ".client")}
        server.env |= {"HF_HUB_CACHE": str(root / ".client/hub"), "HF_HUB_OFFLINE": "0", "no_proxy": "127.0.0.1"}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
