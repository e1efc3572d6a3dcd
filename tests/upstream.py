"""A loopback fake of GitHub and Hugging Face, which serves a directory with a mirror's layout.

Example:
    with FakeUpstream(directory) as upstream:
        upstream.injected_failures += [503, "truncate"]
        subprocess.run(command, env=os.environ | upstream.environment)
"""

import json
import math
import re
import threading
import time
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

import pyarrow as pa
import pyarrow.parquet as pq

from tests.fake_catalogue import DIRECTORY_VARIABLE
from tokclaims.data.sources.catalogue import GITHUB, HUB, SOURCES

PAGE_SIZE = 2  # entries in a page of a listing, so that paging is always exercised
FAKE_HF_TOKEN = "hf_fake_token"
SIGN_IN_PAGE = b"<!doctype html><title>Log in to continue</title>"


def write_fineweb_parquet(path, texts, row_group_size=10):
    """Write `texts` with FineWeb's schema, in row groups of `row_group_size` documents."""
    path.parent.mkdir(parents=True, exist_ok=True)
    table = pa.table({"text": texts, "id": [f"<urn:{index}>" for index in range(len(texts))]})
    pq.write_table(table, path, row_group_size=row_group_size)


class ResponseRecord(NamedTuple):
    host: str
    path: str
    authorisation: str | None  # the request's Authorization header
    status: int
    body_bytes: int  # bytes sent


class FakeUpstream(ExitStack):
    """Three hosts: GitHub, the Hub, and the storage server to which the Hub redirects.

    Each request for a file or a listing pops the first of `injected_failures`. A failure is a
    status code, "truncate" (half of the body), "disconnect" (no response), "corrupt" (wrong bytes),
    "sign-in" (an HTML page with status 200), None for a normal response, or a function to call
    before a normal response. If `supports_ranges` is false, the Range header is ignored.
    """

    def __init__(self, directory):
        super().__init__()
        self.directory = directory
        self.injected_failures = []
        self.supports_ranges = True
        self.responses = []
        self.clock = time.monotonic
        self.down_until = self.limited_until = -math.inf
        self.addresses = {host: self._start_server(host) for host in ("github", "hub", "storage")}
        self.environment = {
            GITHUB.endpoint_variable: self.addresses["github"],
            HUB.endpoint_variable: self.addresses["hub"],
            DIRECTORY_VARIABLE: str(directory),
            "HF_TOKEN": FAKE_HF_TOKEN,
            "no_proxy": "127.0.0.1",
        }

    @property
    def bytes_sent(self):
        return sum(response.body_bytes for response in self.responses)

    def start_outage(self, seconds):
        self.down_until = self.clock() + seconds

    def limit_rate(self, seconds):
        self.limited_until = self.clock() + seconds

    def skip_waits(self, monkeypatch):
        """Make the client's retry sleeps, in this process, advance `clock` instead of blocking."""
        sleep_durations = []
        self.clock = lambda: sum(sleep_durations)
        monkeypatch.setattr(
            "huggingface_hub.utils._http.time", SimpleNamespace(sleep=sleep_durations.append)
        )

    def _start_server(self, host):
        server = self.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Handler))
        server.upstream = self
        server.host = host
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self.callback(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.upstream = upstream = self.server.upstream
        if upstream.clock() < upstream.down_until:
            return None
        if (
            self.server.host == "hub"
            and (remaining_seconds := upstream.limited_until - upstream.clock()) > 0
        ):
            policy = '"fixed window";"resolvers";q=3000;w=300'
            headers = {
                "RateLimit": f'"resolvers";r=0;t={math.ceil(remaining_seconds)}',
                "RateLimit-Policy": policy,
            }
            return self._send(429, headers=headers)
        url = urlsplit(self.path)
        path = f"{self.server.host}:{unquote(url.path)}"
        for source in SOURCES.values():
            directory = upstream.directory / source.name
            repository, revision = source.pin.split("@")
            for prefix, handler in {
                f"github:/{repository}/{revision}/{source.upstream_directory}": self._send_file,
                f"storage:/{source.name}/": self._send_file,
                f"hub:/{repository}/resolve/{revision}/": self._send_redirect,
                f"hub:/api/{repository}/tree/{revision}/": self._send_listing,
            }.items():
                if (
                    path.startswith(prefix)
                    and (local_path := directory / path[len(prefix) :]).exists()
                ):
                    return handler(local_path, url)
        resource_type = "Repo" if path.startswith("hub:/api/models/") else "Entry"
        return self._send(404, headers={"X-Error-Code": f"{resource_type}NotFound"})

    def _send_redirect(self, file, _):
        name = file.relative_to(self.upstream.directory).as_posix()
        return self._send(302, headers={"Location": f"{self.upstream.addresses['storage']}/{name}"})

    def _send_listing(self, directory, url):
        query = parse_qs(url.query.lower())
        depth = len(self.upstream.directory.parts) + 1
        paths = directory.glob("**/*" if query.get("recursive") == ["true"] else "*")
        entries = [
            {
                "type": "file" if path.is_file() else "directory",
                "path": "/".join(path.parts[depth:]),
            }
            | {"size": path.stat().st_size, "oid": "0" * 40}
            for path in sorted(paths, reverse=True)  # the Hub guarantees no order
        ]
        start = int(query.get("cursor", [0])[0])
        headers = {}
        if start + PAGE_SIZE < len(entries):
            next_query = f"recursive=true&cursor={start + PAGE_SIZE}"
            link = f"{self.upstream.addresses['hub']}{url.path}?{next_query}"
            headers["Link"] = f'<{link}>; rel="next"'
        return self._send_or_fail(
            200, json.dumps(entries[start : start + PAGE_SIZE]).encode(), headers
        )

    def _send_file(self, path, _):
        byte_range = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if not (byte_range and self.upstream.supports_ranges):
            return self._send_or_fail(200, path.read_bytes(), {})
        with path.open("rb") as file:
            start = file.seek(int(byte_range[1]))
            body = file.read(int(byte_range[2]) + 1 - start)
        content_range = f"bytes {start}-{start + len(body) - 1}/{path.stat().st_size}"
        return (
            self._send_or_fail(206, body, {"Content-Range": content_range})
            if body
            else self._send(416)
        )

    def _send_or_fail(self, status, body, headers):
        failure = (
            self.upstream.injected_failures.pop(0) if self.upstream.injected_failures else None
        )
        if callable(failure):
            failure()
        if isinstance(failure, int):
            self._send(failure)
        elif failure == "sign-in":
            self._send(200, SIGN_IN_PAGE)
        elif failure == "truncate":
            self._send(status, body[: len(body) // 2], headers | {"Content-Length": len(body)})
        elif failure != "disconnect":
            self._send(status, body[::-1] if failure == "corrupt" else body, headers)

    def _send(self, status, body=b"", headers=()):
        request = self.server.host, self.path, self.headers.get("Authorization")
        self.upstream.responses.append(ResponseRecord(*request, status, len(body)))
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | dict(headers)).items():
            self.send_header(name, str(value))
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *arguments):
        """Keep the tests' output clean."""
