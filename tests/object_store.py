"""Enough of S3, GCS and Azure Blob Storage to list and get, on loopback. It logs each request."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

MODIFIED = "Mon, 01 Jan 2024 00:00:00 GMT"


def tag(content):
    return f'"{hashlib.sha256(content).hexdigest()}"'


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        path, query = unquote(url.path).strip("/"), dict(parse_qsl(url.query))
        self.server.requests.append((self.command, path))
        if "forbidden" in path:
            return self._answer(403, b"")
        if "list-type" in query or query.get("comp") == "list":
            return self._answer(200, self._listing(path, query).encode())
        if (content := self.server.objects.get(path)) is None:
            return self._answer(404, b"")
        stale = self.headers.get("if-match", tag(content)) != tag(content)
        return self._answer(412 if stale else 200, content)

    do_HEAD = do_GET  # noqa: N815

    def _listing(self, bucket, query):
        found = [
            (escape(path.removeprefix(f"{bucket}/")), len(content), tag(content))
            for path, content in sorted(self.server.objects.items())
            if path.startswith(f"{bucket}/{query.get('prefix', '')}")
        ]
        if "list-type" in query:
            item = (
                "<Contents><Key>{}</Key><Size>{}</Size><ETag>{}</ETag>"
                "<LastModified>2024-01-01T00:00:00Z</LastModified></Contents>"
            )
            whole = "<ListBucketResult>{}</ListBucketResult>"
        else:
            item = (
                "<Blob><Name>{}</Name><Properties><Content-Length>{}</Content-Length><Etag>{}"
                f"</Etag><Last-Modified>{MODIFIED}</Last-Modified><Content-Type>text/csv"
                "</Content-Type></Properties></Blob>"
            )
            whole = "<EnumerationResults><Blobs>{}</Blobs></EnumerationResults>"
        return whole.format("".join(item.format(*each) for each in found))

    def _answer(self, status, body):
        self.send_response(status)
        self.send_header("content-length", len(body))
        self.send_header("etag", tag(body))
        self.send_header("last-modified", MODIFIED)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def object_store():
    """Its `objects` are by BUCKET/KEY. Its `environment` points all three clients at it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.objects, server.requests = {}, []
        url = f"http://127.0.0.1:{server.server_port}"
        account = {"gcs_base_url": url, "disable_oauth": True}
        account |= dict.fromkeys(("client_email", "private_key", "private_key_id"), "")
        server.environment = {
            **dict.fromkeys(("AWS_ENDPOINT", "AWS_ENDPOINT_URL", "AZURE_STORAGE_ENDPOINT"), url),
            **dict.fromkeys(("AWS_ALLOW_HTTP", "AZURE_ALLOW_HTTP"), "true"),
            **dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "test"),
            **dict.fromkeys(("AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_ACCOUNT_KEY"), "test"),
            "GOOGLE_SERVICE_ACCOUNT_KEY": json.dumps(account),
        }
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
