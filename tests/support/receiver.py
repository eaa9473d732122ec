"""A webhook receiver on loopback, which verifies calls with the specification's own library."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

SECRET = "whsec_" + "dGVzdHMg" * 4


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        event = Webhook(SECRET).verify(body, dict(self.headers))
        self.server.calls.append({"path": self.path, "id": self.headers["webhook-id"], **event})
        with contextlib.suppress(ConnectionError):
            while self.path == "/slow" and not self.server.closing.wait(0.05):
                self.wfile.write(b"H")  # Never silent, and never done.
            status, headers = (self.server.answers.get(self.path) or [(204, {})]).pop(0)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    """`answers` holds, by path, the statuses and headers to give before it settles on 204."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.calls, self.answers, self.closing = [], {}, threading.Event()
        host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{host}"
        self.settings = {"webhook_hosts": host, "webhook_secret": SECRET}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()
