"""The console as a reader with no browser meets it."""

import re
from contextlib import contextmanager
from html import unescape

import httpx


@contextmanager
def visitor(url, token=None, **options):
    with httpx.Client(base_url=url, timeout=60, verify=False, trust_env=False, **options) as http:
        if token:
            assert http.post("/console/sign-in", data={"token": token}).status_code == 303
        yield http


def text(response, status=200):
    assert response.status_code == status, response.text
    return " ".join(unescape(re.sub(r"<[^>]+>", "", response.text)).split())


def positions(response):
    """Of the rows of a list, from its top."""
    assert response.status_code == 200, response.text
    rows = re.findall(r'<tr id="entry-(\d+)"', response.text)
    return [int(position) for position in rows]


def next_page(response):
    found = re.search(r'rel="next" href="([^"]+)"', response.text)
    return found and response.url.path + unescape(found[1])
