"""A TLS server that demands a key: keyed.py DIRECTORY [ADDRESS:]PORT CERTIFICATE PRIVATE_KEY.

DIRECTORY/key holds the key, DIRECTORY/git the repositories, and each request is appended to DIRECTORY/requests.
A path's first name picks a method of Handler that starts with `at_`. Other paths are a forge's and a registry's.
"""

import base64
import gzip
import hashlib
import http.server
import itertools
import json
import os
import ssl
import struct
import subprocess
import sys
import threading
import time
import urllib.parse

directory, place, certificate, private_key = sys.argv[1:]
released, serials, tokens, packages = threading.Event(), itertools.count(1), {}, {}


def key():
    with open(directory + "/key") as file:
        return file.read()


def pattern(size):
    """As `yes 0123456789 | head -c SIZE` prints."""
    return (b"0123456789\n" * (size // 11 + 1))[:size]


def issue_tokens():
    serial = next(serials)
    claims = base64.urlsafe_b64encode(b'{"email":"me@example.com"}').decode().rstrip("=")
    tokens.update(
        access_token=f"sk-ant-oat01-R3alK3yAccess{serial}",
        refresh_token=f"R3alK3y/Refresh+{serial}",
        id_token=f"eyJhbGciOiJub25lIn0.{claims}.R3alK3ySignature{serial}",
    )
    return {**tokens, "expires_in": 60, "account": {"name": "me", "api_key": f"R3alK3yNested{serial}"}}


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm, wbufsize = "HTTP/1.1", True, 1 << 16

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        chunks = []
        while size := int(self.rfile.readline().split(b";")[0], 16):
            chunks.append(self.rfile.read(size + 2)[:size])
        while self.rfile.readline().strip():
            pass
        return b"".join(chunks)

    def record(self):
        headers = {name.lower(): ", ".join(self.headers.get_all(name)) for name in self.headers}
        entry = {"method": self.command, "path": self.path, "headers": headers, "peer": self.client_address[1]}
        with open(directory + "/requests", "a") as file:
            file.write(json.dumps({**entry, "body": self.body[:4096].decode("latin-1")}) + "\n")

    def is_welcome(self):
        given = self.headers["X-Api-Key"] or self.headers["Private-Token"] or self.headers["Authorization"] or ""
        scheme, _, word = given.rpartition(" ")
        word = base64.b64decode(word).decode().partition(":")[2] if scheme == "Basic" else word
        return word in (key(), tokens.get("access_token"))

    def head(self, status, headers, reason=None):
        self.send_response_only(status, reason)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()

    def reply(self, body, status=200, headers={}):
        if isinstance(body, dict):
            body, headers = json.dumps(body), {"Content-Type": "application/json", **headers}
        body = body.encode() if isinstance(body, str) else body
        self.head(status, {"Content-Length": len(body), **headers})
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def send(self, data):
        self.wfile.write(data)
        self.wfile.flush()

    def stream(self, chunks, trailer=b""):
        self.head(200, {"Transfer-Encoding": "chunked", "Content-Type": "text/event-stream"})
        for chunk in chunks:
            self.send(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.send(b"0\r\n%s\r\n" % trailer)

    def handle_expect_100(self):
        self.send(b"HTTP/1.1 100 Continue\r\n\r\n")
        return True

    def answer(self):
        self.body = self.read_body()
        self.record()
        name, _, rest = self.path[1:].partition("/")
        if name in ("redirect", "oauth") or self.is_welcome():
            getattr(self, "at_" + name, self.elsewhere)(rest)
        else:
            self.reply("stranger\n", 401, {"WWW-Authenticate": 'Basic realm="keyed"'})

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = do_TRACE = answer

    def at_redirect(self, target):
        self.reply("", 302, {"Location": f"https://{target}"})

    def at_status(self, code):
        self.head(int(code), {"Content-Length": 8} if code == "304" else {})

    def at_bytes(self, size):
        self.reply(pattern(int(size)))

    def at_chunks(self, size):
        whole = pattern(int(size))
        self.stream(whole[start : start + 70001] for start in range(0, len(whole), 70001))

    def at_digest(self, _):
        self.reply(hashlib.sha256(self.body).hexdigest() + "  -\n")

    def at_events(self, _):
        """The first ends like the start of the key, which is no reason to hold it back."""

        def events():
            yield b"data: first " + key()[:4].encode() + b"\n\n"
            yield b"data: second\n\n" if released.wait(10) else b"data: nobody saw the first\n\n"

        self.stream(events())

    def at_release(self, _):
        released.set()
        self.reply("")

    def at_echo(self, how):
        said = f"<{self.headers['Authorization']}>"
        if how == "head":
            self.head(200, {"X-Said": said, "Content-Length": 0}, said)
        elif how == "split":
            self.stream(time.sleep(0.001) or letter.encode() for letter in said)
        elif how == "trailer":
            self.stream([b"body"], f"X-Said: {said}\r\n".encode())
        elif how == "unframed":
            self.head(200, {"Connection": "close"})
            self.send(said.encode())
        elif how == "gzip":
            self.reply(gzip.compress(said.encode()), headers={"Content-Encoding": "gzip"})
        else:
            self.reply(said)

    def at_oauth(self, _):
        is_json = self.headers["Content-Type"] == "application/json"
        asked = json.loads(self.body) if is_json else dict(urllib.parse.parse_qsl(self.body.decode()))
        if asked.get("code") == "granted" or asked.get("refresh_token", "") == tokens.get("refresh_token"):
            return self.reply(issue_tokens())
        self.reply({"error": "invalid_grant"}, 400)

    def at_socket(self, _):
        """Repeats each message, but answers "key" with the key, and "split" with the key in fragments."""
        if self.headers["Upgrade"] != "websocket":
            return self.reply("no upgrade\n")
        proof = hashlib.sha1(self.headers["Sec-WebSocket-Key"].encode() + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11")
        accepted = {"Sec-WebSocket-Accept": base64.b64encode(proof.digest()).decode()}
        self.head(101, {"Connection": "Upgrade", "Upgrade": "websocket", **accepted})
        self.wfile.flush()
        self.close_connection, secret = True, key().encode()
        while start := self.rfile.read(2):
            size = start[1] & 127
            size = size if size < 126 else int.from_bytes(self.rfile.read(2 if size == 126 else 8), "big")
            mask = self.rfile.read(4)
            message = bytes(a ^ b for a, b in zip(self.rfile.read(size), itertools.cycle(mask)))
            fragments = [(0x01, secret[:12]), (0x89, b"ping"), (0x00, secret[12:20]), (0x80, secret[20:])]
            for first, data in {b"key": [(0x81, secret)], b"split": fragments}.get(message, [(start[0], message)]):
                length = bytes([len(data)]) if len(data) < 126 else struct.pack("!BQ", 127, len(data))
                self.send(bytes([first]) + length + data)

    def at_git(self, rest):
        path, _, query = rest.partition("?")
        variables = {"GIT_PROJECT_ROOT": directory + "/git", "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "me"}
        variables.update(PATH_INFO="/" + path, QUERY_STRING=query, REQUEST_METHOD=self.command, PATH=os.defpath)
        variables.update(CONTENT_TYPE=self.headers["Content-Type"] or "", CONTENT_LENGTH=str(len(self.body)))
        variables.update(GIT_PROTOCOL=self.headers["Git-Protocol"] or "")
        variables.update(HTTP_CONTENT_ENCODING=self.headers["Content-Encoding"] or "")
        output = subprocess.run(["git", "http-backend"], input=self.body, env=variables, stdout=subprocess.PIPE).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        self.reply(body, int(headers.pop("Status", "200")[:3]), headers)

    def elsewhere(self, _):
        name, _, file = urllib.parse.unquote(self.path[1:]).partition("/-/")
        if self.command == "PUT":
            packages[name] = json.loads(self.body)
            self.reply({"ok": True})
        elif name in packages and file:
            self.reply(base64.b64decode(packages[name]["_attachments"][file]["data"]))
        elif name in packages:  # npm writes its own addresses with http://
            self.reply(json.loads(json.dumps(packages[name]).replace("http://", "https://")))
        elif name in ("-/whoami", "user", "api/v4/user"):
            self.reply({"username": "me", "login": "me"})
        else:
            self.reply("welcome\n", 404 if name.startswith("@") else 200)

    def log_message(self, *_):
        pass


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 128

    def server_bind(self):
        self.socket.bind(self.server_address)  # the usual one looks its own name up

    def handle_error(self, *_):
        if not isinstance(sys.exc_info()[1], OSError):
            super().handle_error(*_)


tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(certificate, private_key)
address, _, port = place.rpartition(":")
server = Server((address, int(port)), Handler)
server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
server.serve_forever()
