"""A download ends with the right bytes or with an error, whatever the line does."""

import hashlib
import shutil
from types import SimpleNamespace

import pytest

from hivemind.cli.setup.download import DownloadFailed, RemoteFile, download, read_page

DATA = bytes(range(250)) * 400


@pytest.fixture
def path(user):
    return user.home / "weights"


@pytest.fixture
def fetch(site, path):
    site.files["/weights"] = DATA

    def fetch(url=f"{site.url}/weights"):
        counts = []
        download(RemoteFile(url, len(DATA), "sha256", hashlib.sha256(DATA).hexdigest()), path, counts.append)
        assert path.read_bytes() == DATA
        return counts

    return fetch


def starts(site):
    return [start for _, start in site.requests]


def test_a_line_that_keeps_breaking_costs_no_byte_twice(site, fetch):
    site.faults = ["cut"] * 4
    counts = fetch()
    assert starts(site) == [0, 50_000, 75_000, 87_500, 93_750]
    assert counts == sorted(counts) and counts[-1] == len(DATA)


def test_it_gives_up_when_nothing_comes_and_a_later_run_goes_on(site, fetch):
    site.faults = ["cut", "empty", "empty", "empty"]
    with pytest.raises(DownloadFailed, match="broke off"):
        fetch()
    site.redirects["/moved"] = "/weights"
    fetch(f"{site.url}/moved")
    assert starts(site)[-1] == 50_000


def test_a_server_that_cannot_resume_starts_again(site, fetch):
    site.faults = ["cut", "whole"]
    fetch()
    assert len(site.requests) == 2


@pytest.mark.parametrize("left", [b"another version", DATA + b"more", bytes(len(DATA))], ids=len)
def test_a_wrong_leftover_is_replaced(fetch, path, left):
    path.write_bytes(left)
    fetch()


def test_a_finished_file_is_not_fetched_again(site, fetch, path):
    path.write_bytes(DATA)
    fetch()
    assert site.requests == []


def test_damaged_bytes_are_thrown_away(site, fetch, path):
    site.faults = ["damaged"] * 2
    with pytest.raises(DownloadFailed, match="checksum"):
        fetch()
    assert path.read_bytes() == b""


def test_a_refusal_and_a_dead_server_are_named(user, site, fetch):
    site.faults = [403]
    with pytest.raises(DownloadFailed, match="HTTP 403"):
        fetch()
    with pytest.raises(DownloadFailed, match=r"Cannot reach 127\.0\.0\.1"):
        fetch(f"http://{user.machine(state='off').host}/weights")


def test_a_full_disk_is_found_before_the_download(site, fetch, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(DownloadFailed, match="no room"):
        fetch()
    assert site.requests == []


def test_the_users_proxy_is_taken(user, site, fetch, monkeypatch):
    monkeypatch.setenv("http_proxy", site.url)
    url = f"http://{user.machine(state='off').host}/weights"
    fetch(url)
    assert site.requests == [(url, 0)]


def test_half_a_page_is_never_returned(site):
    site.files["/install.sh"], site.faults = DATA, ["cut"]
    with pytest.raises(DownloadFailed):
        read_page(f"{site.url}/install.sh")
