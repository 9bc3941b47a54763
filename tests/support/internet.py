"""A stand-in for a download site, on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class Site:
    """Serves `files` by path, as a proxy too. `faults` befall the next requests, in order.

    A fault is an HTTP status, or one of: cut (half of the body), empty (none of it), damaged, whole (ignores Range).
    """

    def __init__(self):
        self.files, self.redirects, self.faults, self.requests = {}, {}, [], []
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.server.site = self
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def publish_model(self, model, files):
        """As Hugging Face does: a listing with checksums, and weights that are kept at another address."""
        listing = []
        for name, data in files.items():
            path = f"/{model}/resolve/main/{name}"
            entry = {
                "path": name,
                "size": len(data),
                "oid": hashlib.sha1(b"blob %d\0%s" % (len(data), data)).hexdigest(),
            }
            if name.endswith(".safetensors"):
                entry.update(oid="of the pointer", lfs={"oid": hashlib.sha256(data).hexdigest()})
                self.redirects[path] = f"/large/{name}"
            self.files[self.redirects.get(path, path)] = data
            listing.append(entry)
        self.files[f"/api/models/{model}/tree/main"] = json.dumps(listing).encode()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        site, path = self.server.site, urlsplit(self.path).path
        if path in site.redirects:
            return self.reply(302, b"", {"Location": site.redirects[path]})
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        site.requests.append((self.path, start))
        fault = site.faults.pop(0) if site.faults else None if path in site.files else 404
        if isinstance(fault, int):
            return self.reply(fault, b"", {"Content-Length": 0})
        start = 0 if fault == "whole" else start
        data = site.files[path][start:]
        sent = {"cut": data[: len(data) // 2], "empty": b"", "damaged": data[:-1] + b"?"}.get(fault, data)
        return self.reply(206 if start else 200, sent, {"Content-Length": len(data)})

    def reply(self, status, data, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)
