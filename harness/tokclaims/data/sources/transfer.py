"""HTTP requests through `huggingface_hub`, which retries on outages and rate limits."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import httpx2
from fsspec.spec import AbstractBufferedFile
from huggingface_hub import constants, errors, utils

from tokclaims.data.sources.catalogue import HUB, MAX_RETRIES, Host, Source
from tokclaims.engine.store import get_or_create_entry
from tokclaims.errors import FetchError

TIMEOUT = httpx2.Timeout(60, connect=3.5)  # in seconds
UNEXPECTED_CONTENT = "the response is not the requested content; check for a proxy or sign-in page"


def fetch_file(
    source: Source, file: str, retries: int = MAX_RETRIES, byte_range: str = ""
) -> httpx2.Response:
    """Download `file`, or only the inclusive `byte_range`, such as "0-99"."""
    headers = {"Range": f"bytes={byte_range}", "Accept-Encoding": "identity"} if byte_range else {}
    with translate_fetch_errors(source.host, f"{source.name}/{file}"):
        return _send_request(source.host, source.build_url(file), retries, headers)


def list_files(source: Source, directory: str, retries: int = MAX_RETRIES) -> list[str]:
    """List a Hub data set's files under `directory`, recursively.

    `HfApi.list_repo_tree` has no timeout, and no parameter for the retry count.
    """
    repository, revision = source.pin.split("@")
    url = f"{HUB.endpoint}/api/{repository}/tree/{revision}/{quote(directory)}?recursive=true"
    paths: list[str] = []
    with translate_fetch_errors(HUB, f"{source.name}/{directory}"):
        while url:
            response = _send_request(HUB, url, retries, {})
            paths += [entry["path"] for entry in response.json() if entry["type"] == "file"]
            url = response.links.get("next", {}).get("url", "")
    return paths


def _send_request(host: Host, url: str, retries: int, headers: dict[str, str]) -> httpx2.Response:
    """Retry after 4, 8, 12, 12... seconds. The token and HF_HUB_OFFLINE apply only to the Hub."""
    offline_setting = constants.HF_HUB_OFFLINE
    if host == HUB:
        headers = utils.build_hf_headers() | headers
    else:
        constants.HF_HUB_OFFLINE = False  # the library's shared client applies it to every host
    try:
        response = utils.http_backoff(
            "GET",
            url,
            headers=headers,
            max_retries=retries,
            base_wait_time=4,
            max_wait_time=12,
            timeout=TIMEOUT,
        )
    finally:
        constants.HF_HUB_OFFLINE = offline_setting
    return response.raise_for_status()


class RemoteFile(AbstractBufferedFile):
    """A seekable remote file. Byte ranges are cached in `cache_directory`, so a rerun resumes."""

    def __init__(self, source: Source, file: str, retries: int, cache_directory: Path) -> None:
        self.source = source
        self.retries = retries
        self.cache_directory = cache_directory
        size = get_or_create_entry(
            cache_directory / "size", lambda: self._request_range(file, "0-0")[1].encode()
        )
        super().__init__(None, file, cache_type="none", size=int(size))

    def _fetch_range(self, start: int, end: int) -> bytes:
        byte_range = f"{start}-{end - 1}"
        return get_or_create_entry(
            self.cache_directory / byte_range, lambda: self._request_range(self.path, byte_range)[0]
        )

    def _request_range(self, file: str, byte_range: str) -> tuple[bytes, str]:
        """Return the content of `byte_range`, and the file size from the Content-Range header."""
        response = fetch_file(self.source, file, self.retries, byte_range)
        served_range, _, size = response.headers.get("Content-Range", "").partition("/")
        if served_range != f"bytes {byte_range}":
            cause = "the server does not serve byte ranges; check for a proxy or sign-in page"
            raise FetchError(f"{self.source.name}/{file}", cause)
        return response.content, size


@contextmanager
def translate_fetch_errors(host: Host, name: str) -> Iterator[None]:
    """Convert network and protocol errors while fetching `name` from `host` to `FetchError`."""
    try:
        yield
    except json.JSONDecodeError:
        raise FetchError(name, f"{host.name}: {UNEXPECTED_CONTENT}") from None
    except errors.OfflineModeIsEnabled:
        raise FetchError(name, f"{host.name}: HF_HUB_OFFLINE is set", True) from None
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        is_down = not status or status == 429 or status >= 500
        cause = f"HTTP {status}" if status else type(error).__name__
        raise FetchError(name, f"{host.name}: {cause}", is_down) from None
