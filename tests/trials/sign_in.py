"""A stand-in for OAuth's code flow: a provider, and as a program the command that signs in."""

import secrets
import sys
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

CALLBACK_PORT = 1455


class Handler(BaseHTTPRequestHandler):
    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.path).query))

    def answer(self, status, text="", **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class Provider(Handler):
    def do_GET(self):
        if "redirect_uri" in self.query:
            granted = urlencode({"code": self.server.code, "state": self.query["state"]})
            self.answer(302, Location=f"{self.query['redirect_uri']}?{granted}")
        else:
            self.answer(200 if self.query.get("code") == self.server.code else 403, "a-token")


def make_provider(address):
    server = ThreadingHTTPServer((address, 0), Provider)
    server.code = secrets.token_hex()
    return server


def sign_in(provider):
    """Takes one connection only, so that anything which tries the port first spoils it."""
    state, received = secrets.token_hex(40), {}

    class Callback(Handler):
        def do_GET(self):
            received.update(self.query)
            self.answer(200, "You may close this page.")

    with HTTPServer(("127.0.0.1", CALLBACK_PORT), Callback) as server:
        query = {"redirect_uri": f"http://localhost:{CALLBACK_PORT}/callback", "state": state}
        print(f"Open this address:\n\n{provider}/authorize?{urlencode(query)}\n", flush=True)
        server.handle_request()
    assert received["state"] == state
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    print(
        "Signed in with", direct.open(f"{provider}/token?code={received['code']}").read().decode()
    )


if __name__ == "__main__":
    sign_in(sys.argv[1])
