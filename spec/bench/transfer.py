"""transfer.py serve | transfer.py HOST PORT: sends 512 MB to each client, or prints the rate of one download in MB/s."""

import os
import socket
import sys
import time

BLOCK, BLOCKS = 1 << 20, 512


def serve():
    listener, block = socket.create_server(("", 1919)), bytes(BLOCK)
    print("listening", flush=True)
    while True:
        with listener.accept()[0] as client:
            for _ in range(BLOCKS):
                client.sendall(block)


def connect(host, port):
    if "SOCKS_PROXY" not in os.environ:
        return socket.create_connection((host, port))
    client = socket.create_connection(("127.0.0.1", int(os.environ["SOCKS_PROXY"].rpartition(":")[2])))
    client.sendall(b"\5\1\0\5\1\0\1" + socket.inet_aton(host) + port.to_bytes(2, "big"))
    assert client.recv(12, socket.MSG_WAITALL)[3] == 0
    return client


def download(host, port):
    client, buffer, total, began = connect(host, port), bytearray(BLOCK), 0, time.perf_counter()
    while count := client.recv_into(buffer):
        total += count
    assert total == BLOCK * BLOCKS
    print(BLOCKS / (time.perf_counter() - began))


serve() if sys.argv[1] == "serve" else download(sys.argv[1], int(sys.argv[2]))
