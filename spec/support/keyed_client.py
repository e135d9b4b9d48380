"""What curl cannot ask of keyed.py, through the proxy named in the environment: keyed_client.py CASE."""

import http.client
import itertools
import os
import ssl
import struct
import sys
import urllib.parse

PROXY = urllib.parse.urlsplit(os.environ["HTTPS_PROXY"])
KEYED = {"Authorization": "Bearer " + os.environ["API_KEY"]}
KEYED_LINES = f"Host: api.test\r\nAuthorization: {KEYED['Authorization']}\r\n"


def connect():
    tls = ssl.create_default_context()
    tls.verify_flags |= ssl.VERIFY_X509_STRICT  # as Python 3.13 does by itself
    tls.set_alpn_protocols(["h2", "http/1.1"])
    connection = http.client.HTTPSConnection(PROXY.hostname, PROXY.port, timeout=20, context=tls)
    connection.set_tunnel("api.test", 443)
    connection.connect()
    connection.auto_open = False
    return connection


def kept():
    connection = connect()
    print(connection.sock.selected_alpn_protocol())
    for line in ("GET /", "HEAD /", "GET /status/204", "GET /status/304", "GET /chunks/5", "POST /", "GET /bytes/0"):
        connection.request(*line.split(), headers={"Host": "api.test", **KEYED})
        response = connection.getresponse()
        print(response.status, response.read())


def exchange(text):
    client = connect().sock
    client.sendall(text.encode())
    return client.makefile("rb").read().decode()


def pipelined():
    requests = [f"GET /bytes/{size} HTTP/1.1\r\n{KEYED_LINES}" for size in (1, 2, 3)]
    answers = exchange("\r\n".join(requests) + "Connection: close\r\n\r\n")
    print(*(answer.partition("\r\n\r\n")[2] for answer in answers.split("HTTP/1.1 200")[1:]))


def ambiguous():
    for head in (
        f"GET / HTTP/1.1\r\n{KEYED_LINES}Host: plain.test\r\n",
        f"GET https://plain.test/ HTTP/1.1\r\n{KEYED_LINES}",
        f"GET / HTTP/1.1\r\nAuthorization: {KEYED['Authorization']}\r\n",
        f"POST / HTTP/1.1\r\n{KEYED_LINES}Content-Length: 5\r\nTransfer-Encoding: chunked\r\n",
        f"GET / HTTP/1.1\r\n{KEYED_LINES}X: {'x' * 100000}\r\n",
    ):
        print(exchange(head + "\r\n").split()[1][0] + "xx")


def unencrypted():
    connection = http.client.HTTPConnection(PROXY.hostname, PROXY.port, timeout=20)
    connection.request("GET", "https://api.test/path?query", headers=KEYED)
    print(connection.getresponse().read().decode(), end="")


def read_message(stream):
    message = b""
    while True:
        first, size = stream.read(2)
        data = stream.read(size if size < 126 else int.from_bytes(stream.read(2 if size == 126 else 8), "big"))
        message += b"" if first == 0x89 else data
        if first & 0x80 and first != 0x89:
            return message


def websocket():
    client = connect().sock
    lines = ["Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13"]
    lines += ["Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==", "Sec-WebSocket-Extensions: permessage-deflate", "", ""]
    client.sendall(("GET /socket HTTP/1.1\r\n" + KEYED_LINES + "\r\n".join(lines)).encode())
    stream = client.makefile("rb")
    print(stream.readline().split()[1].decode(), http.client.parse_headers(stream)["Sec-WebSocket-Accept"])
    for message in (b"hello", b"ends like sk-p", b"key", b"split", b"long" * 50000):
        size = bytes([0x80 | len(message)]) if len(message) < 126 else struct.pack("!BQ", 0xFF, len(message))
        client.sendall(b"\x81" + size + b"mask" + bytes(a ^ b for a, b in zip(message, itertools.cycle(b"mask"))))
        answer = read_message(stream)
        print("same" if answer == message else answer.decode())


globals()[sys.argv[1]]()
