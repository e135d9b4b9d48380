"""A server with the faults that real ones have: careless.py LOG CERTIFICATE PRIVATE_KEY.

It speaks TLS at port 8443 and plain HTTP at 8081. It reads no body that it has no use for, and never closes first.
Each request's line and logins are appended to LOG.
"""

import http.server
import socketserver
import ssl
import sys
import threading
import urllib.parse

log, certificate, private_key = sys.argv[1:]


def record(*words):
    with open(log, "a") as file:
        print(*filter(None, words), file=file)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def answer(self):
        login = self.headers["Authorization"] or ""
        record(self.command, self.path, login, self.headers["Proxy-Authorization"])
        body = f"{urllib.parse.quote(login, safe='')} " + login.replace("/", "\\/") if self.path == "/quote" else ""
        self.send_response_only(404 if self.path == "/missing" else 200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body.encode())
        if self.path == "/accept":
            record(str(len(self.rfile.read(int(self.headers["Content-Length"])))))
        self.close_connection = False

    do_GET = do_POST = do_DELETE = answer


class Server(socketserver.ThreadingTCPServer):
    def handle_error(self, *_):
        pass


threading.Thread(target=Server(("", 8081), Handler).serve_forever).start()
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(certificate, private_key)
server = Server(("", 8443), Handler)
server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
server.serve_forever()
