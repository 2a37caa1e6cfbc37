"""A loopback HTTP server that honours Range, as object stores do.

It is a process of its own, since GDAL may hold the interpreter's lock while it waits for a reply.
"""

import multiprocessing
import re
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple
from urllib.parse import urlsplit


class Server(NamedTuple):
    address: str
    sent: Any

    def bytes_sent(self):
        return self.sent.value


@contextmanager
def serving(folder):
    context = multiprocessing.get_context("spawn")
    sent, port = context.Value("q"), context.Queue()
    process = context.Process(target=_serve, args=(folder, sent, port), daemon=True)
    process.start()
    try:
        yield Server(f"http://127.0.0.1:{port.get(timeout=60)}", sent)
    finally:
        process.terminate()
        process.join()


def _serve(folder, sent, port):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = folder / urlsplit(self.path).path.lstrip("/")
            if not path.is_file():
                self.send_error(404)
                return
            size = path.stat().st_size
            asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
            first, last = (int(asked[1]), min(int(asked[2]), size - 1)) if asked else (0, size - 1)
            self.send_response(206 if asked else 200)
            self.send_header("Content-Length", last + 1 - first)
            if asked:
                self.send_header("Content-Range", f"bytes {first}-{last}/{size}")
            self.end_headers()
            if self.command == "GET":
                with path.open("rb") as file, sent.get_lock():
                    file.seek(first)
                    sent.value += self.wfile.write(file.read(last + 1 - first))

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    port.put(server.server_port)
    server.serve_forever()
