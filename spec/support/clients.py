"""Clients that misbehave, for the proxy named in the environment: clients.py CASE."""

import os
import resource
import socket
import sys
import threading

PROXY = ("127.0.0.1", int(os.environ["HTTP_PROXY"].rpartition(":")[2]))
GREETING = b"\5\1\0"


def send(request):
    client = socket.create_connection(PROXY, timeout=20)
    client.sendall(request)
    return client


def read_all(client):
    return client.makefile("rb").read()


def status(request):
    return read_all(send(request)).split()[1].decode()


def connect(target):
    return b"CONNECT " + target + b" HTTP/1.1\r\n\r\n"


def tunnel():
    client = send(connect(b"198.51.100.10:7"))
    assert b" 200 " in client.recv(100)
    return client


def malformed():
    for request in (
        b"\x16\x03\x01\x02\x00",
        b"GET / HTTP/1.1\r\nHost: allowed.test\r\n\r\n",
        b"GET ftp://allowed.test/ HTTP/1.1\r\n\r\n",
        b"GET http://other.test@allowed.test/ HTTP/1.1\r\n\r\n",
        b"GET http://allowed.test/ HTTP/1.1\r\nBad Name\r\n\r\n",
        b"POST http://allowed.test/ HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n",
        b"GET http://allowed.test/ HTTP/1.1\r\nX: " + b"x" * 100000,
    ):
        print(status(request))


def second_host():
    for line in (b"Host : other.test", b" Host: other.test", b":Host: other.test", b"X: 1\rHost: other.test"):
        print(status(b"GET http://allowed.test/ HTTP/1.1\r\n" + line + b"\r\n\r\n"))


def spellings():
    for host in b"3325256714 0xc6.51.100.10 0306.51.100.10 198.51.25610 198.51.100.10. [fe80::1%25lo] a..test".split():
        print(status(connect(host + b":80")))
    for target in (b"allowed.test", b"allowed.test:0", b"allowed.test:65616", b"a" * 300 + b":80", b"allowed.test\0:80"):
        print(status(connect(target)))


def socks():
    print(read_all(send(b"\5\1\2")).hex())
    for request in (
        b"\5\2\0\1\xc6\x33\x64\x0a\0\x50",
        b"\5\1\0\x09\0\0",
        b"\5\1\0\3\x0eallowed.test\0x\0\x50",
        b"\5\1\0\3\x0a3325256714\0\x50",
        b"\5\1\0\4" + bytes(10) + b"\xff\xff\x0a\x09\0\5\0\x50",
    ):
        print(read_all(send(GREETING + request))[:4].hex())


def early():
    for request, skipped in ((connect(b"allowed.test:7"), 39), (GREETING + b"\5\1\0\3\x0callowed.test\0\7", 12)):
        client = send(request + b"early")
        client.shutdown(socket.SHUT_WR)
        print(read_all(client)[skipped:].decode())


def bulk():
    client, data = tunnel(), os.urandom(1 << 20) * 32
    threading.Thread(target=lambda: (client.sendall(data), client.shutdown(socket.SHUT_WR))).start()
    print(read_all(client) == data + b"|end")


def slow():
    stalled = [send(b"CONNECT allowed.te") for _ in range(50)] + [send(b""), send(b"\5")]
    print(status(b"GET http://allowed.test/ HTTP/1.1\r\n\r\n"))
    print(*sorted({read_all(client)[9:12].decode() or "closed" for client in stalled}))


def crowd():
    """500 connections, of which some send without ever reading. Waits for the file "go"."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    clients = [send(connect(b"allowed.test:7")) for _ in range(500)]
    granted = sum(b" 200 " in client.recv(100) for client in clients)
    for client in clients[:10]:
        client.settimeout(0.02)
        try:
            client.sendall(bytes(64 << 20))
        except TimeoutError:
            pass
    for client in clients[10:]:
        client.sendall(b"x")
    print(granted, sum(client.recv(1) == b"x" for client in clients[10:]), flush=True)
    while not os.path.exists("go"):
        threading.Event().wait(0.01)


globals()[sys.argv[1]]()
