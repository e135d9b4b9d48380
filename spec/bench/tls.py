"""A TLS server and its client, both as thin as Python allows, so that what a proxy adds stands out.

    tls.py serve CERTIFICATE PRIVATE_KEY KEY
    tls.py request|connection|download|upload HOST

The client goes through $HTTPS_PROXY if there is one, and sends $API_KEY, which the server checks. It prints the median
time of a request on a kept connection or on a new one, in microseconds, or the rate of one transfer in MB/s.
"""

import base64
import os
import socket
import ssl
import statistics
import sys
import threading
import time

# Text without blanks, like a key: a search for one can skip none of it.
BLOCK, BLOCKS = base64.b64encode(os.urandom(3 << 18)), 256
SMALL, LARGE = 1024, len(BLOCK) * BLOCKS


def send(connection, head, size):
    connection.sendall(f"{head}\r\nContent-Length: {size}\r\n\r\n".encode() + (BLOCK[:size] if size < LARGE else b""))
    for _ in range(size // len(BLOCK)):
        connection.sendall(BLOCK)


def receive(connection, buffer):
    """Reads one message, and returns its head."""
    data = b""
    while b"\r\n\r\n" not in data:
        data += connection.recv(1 << 14) or sys.exit("closed")
    head, _, body = data.partition(b"\r\n\r\n")
    left = int(head.partition(b"Content-Length: ")[2].split()[0]) - len(body)
    while left > 0:
        left -= connection.recv_into(buffer) or sys.exit("closed")
    return head


def serve(certificate, private_key, key):
    def answer(client):
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection, buffer = tls.wrap_socket(client, server_side=True), bytearray(len(BLOCK))
        while head := receive(connection, buffer):
            send(connection, "HTTP/1.1 200 OK" if key.encode() in head else "HTTP/1.1 401 No", int(head.split()[1][1:]))

    tls, listener = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), socket.create_server(("", 443))
    tls.load_cert_chain(certificate, private_key)
    while True:
        threading.Thread(target=answer, args=(listener.accept()[0],), daemon=True).start()


def measure(what, host):
    tls, buffer, proxy = ssl.create_default_context(), bytearray(len(BLOCK)), os.environ.get("HTTPS_PROXY")

    def connect():
        client = socket.create_connection(("127.0.0.1", int(proxy.rpartition(":")[2])) if proxy else (host, 443))
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if proxy:
            client.sendall(f"CONNECT {host}:443 HTTP/1.1\r\n\r\n".encode())
            assert b" 200 " in client.recv(100)
        return tls.wrap_socket(client, server_hostname=host)

    def seconds(connection, up, down):
        began = time.perf_counter()
        connection = connection or connect()
        send(connection, f"POST /{down} HTTP/1.1\r\nHost: {host}\r\nAuthorization: Bearer {os.environ['API_KEY']}", up)
        assert receive(connection, buffer).startswith(b"HTTP/1.1 200")
        return time.perf_counter() - began

    kept = connect()
    seconds(kept, SMALL, SMALL)
    if what in ("download", "upload"):
        return LARGE / (1 << 20) / (seconds(kept, 0, LARGE) if what == "download" else seconds(kept, LARGE, 0))
    connections = [kept] * 2000 if what == "request" else [None] * 50
    return statistics.median(seconds(connection, SMALL, SMALL) for connection in connections) * 1e6


serve(*sys.argv[2:]) if sys.argv[1] == "serve" else print(measure(*sys.argv[1:]))
