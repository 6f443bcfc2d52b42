"""An RFC 3161 authority on loopback, which `openssl ts` answers for."""

import shutil
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

needs_openssl = pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")

_CONFIG = """
[req]
distinguished_name = name
[name]
[root]
basicConstraints = critical, CA:true
keyUsage = critical, keyCertSign
[signer]
extendedKeyUsage = critical, timeStamping
[tsa]
default_tsa = own
[own]
serial = serial
signer_cert = signer.pem
signer_key = signer.key
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha256
ess_cert_id_alg = sha256
"""


class Authority:
    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.root = folder, folder / "root.pem"
        self.answer = self.reply
        """Turns a request's body into an answer's. None is status 503."""
        self._one_at_a_time = threading.Lock()
        (folder / "tsa.cnf").write_text(_CONFIG)
        new = "req -x509 -config tsa.cnf -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
        new += " -days 36500"  # A frozen sample keeps its root.
        for name, issuer in (("root", ""), ("signer", "-CA root.pem -CAkey root.key")):
            files = f"-keyout {name}.key -out {name}.pem"
            self._openssl(f"{new} -extensions {name} -subj /CN={name} {files} {issuer}")

    def _openssl(self, arguments):
        command = ["openssl", *arguments.split()]
        return subprocess.run(command, cwd=self.folder, capture_output=True, check=True).stdout

    def reply(self, request):
        with self._one_at_a_time:
            (self.folder / "request").write_bytes(request)
            return self._openssl("ts -reply -config tsa.cnf -queryfile request")

    def accepts(self, response, message):
        (self.folder / "response").write_bytes(response)
        (self.folder / "message").write_bytes(message)
        return b"OK" in self._openssl("ts -verify -in response -data message -CAfile root.pem")

    @contextmanager
    def serving(self):
        authority = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                assert self.headers["Content-Type"] == "application/timestamp-query"
                body = authority.answer(self.rfile.read(int(self.headers["Content-Length"])))
                self.send_response(503 if body is None else 200)
                self.send_header("Content-Type", "application/timestamp-reply")
                self.end_headers()
                self.wfile.write(body or b"")

            def log_message(self, *arguments):
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            self.url = f"http://127.0.0.1:{server.server_port}/"
            try:
                yield self
            finally:
                server.shutdown()
