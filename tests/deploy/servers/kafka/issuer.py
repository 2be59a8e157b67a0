"""An OAuth token endpoint on loopback, which signs the tokens that the broker trusts."""

import base64
import json
import ssl
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote_plus

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm

from cashout_local.stack.ports import HOST

CLIENT_ID, CLIENT_SECRET = "engine", "s3cret+with:odd %signs"
_KEY = rsa.generate_private_key(65537, 2048)


def key_set():
    key = RSAAlgorithm.to_jwk(_KEY.public_key(), as_dict=True)
    return json.dumps({"keys": [key | {"kid": "one", "use": "sig", "alg": "RS256"}]})


def signed_token(lifetime_seconds=600, audience="kafka"):
    now = int(time.time())
    claims = {"iss": "issuer", "sub": CLIENT_ID, "aud": audience, "iat": now}
    return jwt.encode(claims | {"exp": now + lifetime_seconds + 1}, _KEY, "RS256", {"kid": "one"})


@contextmanager
def token_endpoint(lifetime_seconds=600, certificate_file=None):
    """Has `url`, the `forms` it was sent, and `last_expiry`, the `exp` of its latest token.

    Set `answer` to a status and a body that it should give instead of a token.
    """
    with ThreadingHTTPServer((HOST, 0), _Handler) as server:
        if certificate_file:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate_file)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.url = f"{'https' if certificate_file else 'http'}://{HOST}:{server.server_port}/"
        server.lifetime_seconds, server.forms, server.answer = lifetime_seconds, [], None
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["content-length"])).decode()))
        self.server.forms.append(form)
        status, body = self.server.answer or self._grant()
        self.send_response(status)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def _grant(self):
        basic = base64.b64decode(self.headers["authorization"].removeprefix("Basic ")).decode()
        if list(map(unquote_plus, basic.split(":"))) != [CLIENT_ID, CLIENT_SECRET]:
            return 401, json.dumps({"error": "invalid_client", "error_description": basic})
        seconds = self.server.lifetime_seconds
        token = signed_token(seconds)
        self.server.last_expiry = jwt.decode(token, options={"verify_signature": False})["exp"]
        return 200, json.dumps({"access_token": token, "expires_in": seconds})

    def log_message(self, *_):
        pass
