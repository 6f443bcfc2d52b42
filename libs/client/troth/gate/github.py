"""Posting the gate's comment on a GitHub pull request: once, and then edited in place."""

import re
from typing import Any

import httpx

from troth_contracts.errors import InvalidArgument, PermissionDenied, Unavailable

MAX_PAGES = 100


def post_comment(
    body: str, *, api_url: str, repository: str, pull_request: int, token: str, author: str
) -> str:
    """Returns the comment's address. `author` is the login that `token` writes as."""
    marker = re.match(r"<!-- troth-gate:[0-9a-f]+ -->", body)
    if not marker or not re.fullmatch(r"[\w.-]+/[\w.-]+", repository):
        raise InvalidArgument(
            "not_a_gate_comment",
            "Give the file that `troth gate compare --comment` wrote, and an OWNER/REPOSITORY.",
        )
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"}
    issues = f"/repos/{repository}/issues"
    comments = f"{issues}/{pull_request}/comments"
    with httpx.Client(base_url=api_url, headers=headers, timeout=30) as github:
        if earlier := _find(github, comments, marker[0], author):
            reply = _send(github, "PATCH", f"{issues}/comments/{earlier}", json={"body": body})
        else:
            reply = _send(github, "POST", comments, json={"body": body})
    return str(reply.json()["html_url"])


def _find(github: httpx.Client, comments: str, marker: str, author: str) -> int | None:
    page = httpx.URL(comments, params={"per_page": 100})
    for _ in range(MAX_PAGES):
        reply = _send(github, "GET", page)
        for comment in reply.json():
            # Anyone can paste the marker, and a deleted account's comment has no user.
            mine = (comment.get("user") or {}).get("login") == author
            if mine and (comment.get("body") or "").startswith(marker):
                return int(comment["id"])
        if "next" not in reply.links:
            break
        # Only the query is taken from the link, so the token goes to no other address.
        page = httpx.URL(comments, params=httpx.URL(reply.links["next"]["url"]).params)
    return None


def _send(github: httpx.Client, method: str, url: httpx.URL | str, **body: Any) -> httpx.Response:
    try:
        return github.request(method, url, **body).raise_for_status()
    except httpx.HTTPError as error:
        if isinstance(error, httpx.HTTPStatusError) and error.response.status_code in (
            401,
            403,
            404,
        ):
            raise PermissionDenied(
                "comment_not_allowed",
                f"GitHub answered {error.response.status_code}. The token needs `pull-requests: "
                "write`, which a pull request from a fork does not get, and must be within its "
                "rate limit.",
            ) from error
        raise Unavailable(
            "github_unavailable", f"The comment was not posted ({error}). Run the job again."
        ) from error
