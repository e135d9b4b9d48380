"""A small internet, for a process that is already in user, mount and network namespaces of its own.

    network.py DIRECTORY RESOLVER open|walled [NAME=ADDRESS...]

This namespace plays the user's machine. A second one, behind its only route, holds every other address.
A walled machine, like one in a company, can reach and look up only what is in 10.0.0.0/8.
Each request and each DNS question is appended to DIRECTORY/log.
"""

import ctypes
import functools
import http.server
import os
import signal
import socket
import socketserver
import ssl
import struct
import subprocess
import sys
import threading
import time

CLONE_NEWNET, PR_SET_PDEATHSIG = 0x40000000, 1
NAMES = {
    "allowed.test": "198.51.100.10",
    "other.test": "198.51.100.11",
    "pastebin.com": "198.51.100.11",
    "far.test": "203.0.113.5",
    "six.test": "2001:db8:1::10",
    "intranet.test": "10.9.0.5",
    "metadata.test": "169.254.169.254",
    "loop.test": "127.0.0.1",
}
directory, resolver, reach, *more_names = sys.argv[1:]
NAMES.update(entry.split("=") for entry in more_names)
REMOTE_ADDRESSES = {*NAMES.values(), "198.51.100.53", "10.9.0.53"} - {"127.0.0.1"}
libc = ctypes.CDLL(None, use_errno=True)


def log(line):
    with open(directory + "/log", "a") as file:
        file.write(line + "\n")


class Web(http.server.SimpleHTTPRequestHandler):
    """Serves DIRECTORY/www. / says where it was reached, /late after a pause; a POST returns its head and body."""

    def reply(self, body):
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        address, port = self.connection.getsockname()[:2]
        place = f"{address.removeprefix('::ffff:')} {port}"
        log("http " + place)
        if self.path == "/late":
            time.sleep(2)
        return self.reply(place.encode()) if self.path in ("/", "/late") else super().do_GET()

    def do_POST(self):
        self.reply(f"{self.requestline}\n{self.headers}".encode() + self.rfile.read(int(self.headers["Content-Length"])))

    def log_message(self, *_):
        pass


class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        while chunk := self.request.recv(1 << 16):
            self.request.sendall(chunk)
        self.request.sendall(b"|end")


class Sink(socketserver.StreamRequestHandler):
    def handle(self):
        log(f"sink {len(self.rfile.read())}")


class Server(socketserver.ThreadingTCPServer):
    daemon_threads, request_queue_size = True, 2048

    def handle_error(self, *_):
        pass


def serve(address, port, handler, tls=None):
    Server.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
    server = Server((address, port), handler)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    threading.Thread(target=server.serve_forever, daemon=True).start()


def serve_datagrams(address, port, answer):
    listener = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    listener.bind((address, port))

    def loop():
        while True:
            question, asker = listener.recvfrom(2048)
            listener.sendto(answer(question, asker[0]), asker)

    threading.Thread(target=loop, daemon=True).start()


asked = set()


def answer_dns(question, asker):
    end, labels = 12, []
    while size := question[end]:
        labels.append(question[end + 1 : end + 1 + size].decode())
        end += size + 1
    name, six = ".".join(labels), question[end + 2] == 28
    log(f"dns {name} {'AAAA' if six else 'A'}")
    address = NAMES.get(name) or NAMES.get(name.split(".", len(labels) - 2)[-1])
    if name == "fickle.test":  # public the first time, and private ever after
        address = "10.9.0.5" if (name, six) in asked else "198.51.100.10"
    if reach == "walled" and asker == "192.0.2.2" and not (address or "").startswith("10."):
        address = None
    asked.add((name, six))
    record = b""
    if address and (":" in address) == six:
        data = socket.inet_pton(socket.AF_INET6 if six else socket.AF_INET, address)
        record = b"\xc0\x0c" + question[end + 1 : end + 5] + struct.pack("!IH", 0, len(data)) + data
    head = struct.pack("!5H", 0x8180 if address else 0x8183, 1, bool(record), 0, 0)
    return question[:2] + head + question[12 : end + 5] + record


def ip(*commands):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


def mount_text(path, text):
    copy = f"{directory}/{os.path.basename(path)}"
    with open(copy, "w") as file:
        file.write(text)
    if libc.mount(copy.encode(), path.encode(), None, 4096, None) != 0:
        raise OSError(ctypes.get_errno(), "cannot cover " + path)


def join_link(name, number):
    ip(
        "link set lo up",
        f"link set {name} addrgenmode none",  # pasta takes an address that is still being tested for no IPv6 at all
        f"addr add 192.0.2.{number}/24 dev {name}",
        f"addr add 2001:db8::{number}/64 dev {name} nodad",
        f"addr add fe80::{number}/64 dev {name} nodad",
        f"link set {name} up",
    )


def be_remote(parent, ready):
    if libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL) != 0 or libc.unshare(CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "cannot make a namespace")
    ip(f"link add remote type veth peer name uplink netns {parent}")
    join_link("remote", 1)
    with open("/proc/sys/net/ipv4/ip_unprivileged_port_start", "w") as file:  # for a spec's own servers
        file.write("0")
    ip(*(f"addr add {address} dev lo" for address in REMOTE_ADDRESSES))
    for port in (25, 80, 8080):
        serve("::", port, web)
    serve("::", 7, Echo)
    if os.path.exists(directory + "/certificate.pem"):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(directory + "/certificate.pem", directory + "/key.pem")
        serve("::", 443, web, tls)
    for address in ("198.51.100.10", "198.51.100.11"):
        serve_datagrams(address, 7, lambda datagram, _: datagram)
    for address in ("198.51.100.53", "10.9.0.53"):
        serve_datagrams(address, 53, answer_dns)
    os.write(ready, b".")
    signal.pause()


web = functools.partial(Web, directory=directory + "/www")
if [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))]:
    sys.exit("this must run in a network namespace of its own")
mount_text("/etc/hosts", "127.0.0.1 localhost\n")
mount_text("/etc/resolv.conf", f"nameserver {resolver}\nsearch .\noptions timeout:1 attempts:1\n")
mount_text("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n")
libc.mount(b"none", b"/run/nscd", b"tmpfs", 0, None)  # where there is one, it would answer from outside
started, ready = os.pipe()
parent = os.getpid()
if (remote := os.fork()) == 0:
    be_remote(parent, ready)
os.close(ready)
if not os.read(started, 1):
    sys.exit("the remote side did not start")
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
join_link("uplink", 2)
ip("route add default via 192.0.2.1", "route add default via 2001:db8::1")
if reach == "walled":
    ip(*(f"route add unreachable {outside}" for outside in ("198.51.100.0/24", "203.0.113.0/24", "2001:db8:1::/48")))
for port in (80, 5432, 5433):
    serve("127.0.0.1", port, web)
serve("::1", 5434, web)
serve("127.0.0.1", 9, Sink)
serve_datagrams("127.0.0.53", 53, answer_dns)
print(remote, flush=True)
signal.sigwait({signal.SIGUSR1})
ip("route add 203.0.113.0/24 via 192.0.2.1")
print("routed", flush=True)
signal.pause()
