"""The demo's web app. It is copied to ~/app/web/dev, and needs only the standard library."""

import contextlib
import errno
import html
import socket
import socketserver
import sys
import time
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from string import Template

PORTS = range(5173, 5373)
PAGE = Path(__file__).with_name("index.html")


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    visits = 0


class PageHandler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        if self.path.partition("?")[0] != "/":
            self.send_error(404)
            return
        self.server.visits += 1
        page = Template(PAGE.read_text(encoding="utf-8")).safe_substitute(
            asked=html.escape(self.headers.get("Host", "")),
            port=self.server.server_address[1],
            visits=self.server.visits,
        )
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(page.encode())))
        self.end_headers()
        self.wfile.write(page.encode())

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        request = "".join(filter(str.isprintable, self.requestline.rpartition(" ")[0]))
        print(f"  \033[2m{time.strftime('%X')}\033[0m {request} \033[36m{code}\033[0m", flush=True)

    def log_message(self, format: str, *args: object) -> None:
        """Errors already show as their request's status."""


def taken_on_ipv6(port: int) -> bool:
    try:
        socket.create_server(("::1", port), family=socket.AF_INET6).close()
    except OSError as error:
        return error.errno == errno.EADDRINUSE
    return False


def listen() -> Server:
    for port in PORTS:
        if not taken_on_ipv6(port):
            with contextlib.suppress(OSError):
                return Server(("127.0.0.1", port), PageHandler)
    sys.exit(f"No port from {PORTS[0]} to {PORTS[-1]} is free.")


def main() -> None:
    with listen() as server, contextlib.suppress(KeyboardInterrupt):
        port = server.server_address[1]
        print(
            "\n  \033[1;32mDEV SERVER\033[0m  ready\n\n"
            f"  \033[32m➜\033[0m  \033[1mLocal\033[0m:   "
            f"\033[36mhttp://localhost:\033[1m{port}\033[22m/\033[0m\n"
            "  \033[2;32m➜\033[0m  \033[2mpress Ctrl-C to stop\033[0m\n",
            flush=True,
        )
        server.serve_forever()


if __name__ == "__main__":
    main()
