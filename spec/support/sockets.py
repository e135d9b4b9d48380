"""Uses of sockets that enter's mediator has to get right. Run as: sockets.py NAME [ARGUMENT]"""

import ctypes
import errno
import os
import signal
import socket
import struct
import sys
import threading
import time

libc = ctypes.CDLL(None, use_errno=True)


def unix(kind=socket.SOCK_STREAM):
    return socket.socket(socket.AF_UNIX, kind)


def listening(name, kind=socket.SOCK_STREAM, backlog=64):
    server = unix(kind)
    server.bind(name)
    server.listen(backlog)
    return server


def outcome(action, *arguments):
    try:
        action(*arguments)
        return "ok"
    except OSError as error:
        return errno.errorcode[error.errno]


def connecting(name, kind=socket.SOCK_STREAM):
    with unix(kind) as client:
        return outcome(client.connect, name)


def names():
    os.mkdir("deep")
    os.chdir("deep")
    server = unix()
    server.bind("relative")
    os.chdir("..")
    early = connecting("deep/relative")
    server.listen()
    server.setblocking(False)
    print(early, outcome(server.accept), server.getsockname())
    os.rename("deep/relative", "deep/moved")
    os.symlink(os.path.abspath("deep/moved"), "link")
    through = "/proc/self/fd/%d/moved" % os.open("deep", os.O_PATH)
    print(*map(connecting, ["deep/moved", "link", os.path.abspath("link"), through, "missing", "deep"]))
    client = unix()
    client.connect("link")
    listener, user, _ = struct.unpack("3i", client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    print(listener == os.getpid(), user == os.getuid(), client.getpeername())
    server.close()
    print(connecting("link"))
    name = "\0" + os.getcwd()
    kept = [listening(name), listening("packets", socket.SOCK_SEQPACKET)]
    print(connecting(name), connecting("packets", socket.SOCK_SEQPACKET), len(kept))


def guarded():
    """Listens with no permissions and grants them afterwards, as Docker's Go library does."""
    os.umask(0o777)
    with listening("guarded"):
        mode = os.stat("guarded").st_mode & 0o777
        early = connecting("guarded")
        os.chmod("guarded", 0o600)
        print(mode, early, connecting("guarded"))


def many():
    kept = listening("kept")
    for index in range(300):
        with listening("s%d" % index):
            assert connecting("s%d" % index) == "ok"
    print(connecting(kept.getsockname()))


def internet():
    libc.prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE, as ssh-agent and some agents do
    server = socket.create_server(("127.0.0.1", 0))
    address = server.getsockname()
    thread = threading.Thread(target=lambda: print(outcome(socket.create_connection, address)))
    thread.start()
    thread.join()
    print(outcome(socket.create_connection, address, 5))
    print(outcome(socket.socket(type=socket.SOCK_DGRAM).connect, address), socket.if_nametoindex("lo"))
    server.close()
    print(outcome(socket.create_connection, address))
    for fd, pointer, size in [(999, b"x" * 16, 16), (0, b"x" * 16, 16), (unix().detach(), None, 16)]:
        print(libc.connect(fd, pointer, size), errno.errorcode[ctypes.get_errno()])


def blocking():
    server = listening("full", backlog=0)
    first = unix()
    first.connect("full")

    def ring(*_):
        raise TimeoutError(errno.ETIME, "")

    signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    print(connecting("full"))
    impatient = unix()
    impatient.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", 0, 100000))
    print(outcome(impatient.connect, "full"))

    def make_room():
        time.sleep(0.4)
        with listening("other"):
            print(connecting("other"))
        server.accept()

    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.siginterrupt(signal.SIGALRM, False)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    threading.Thread(target=make_room).start()
    patient, address = unix(), struct.pack("H", socket.AF_UNIX) + b"full"
    print(libc.connect(patient.fileno(), address, len(address)))


def orphaned():
    """Connects after the main thread has exited."""

    def work():
        while "zombie" not in open("/proc/self/status", encoding="utf-8").read():
            time.sleep(0.01)
        server, local = socket.create_server(("127.0.0.1", 0)), listening("own")
        print(outcome(socket.create_connection, server.getsockname()), connecting(local.getsockname()), flush=True)
        os._exit(0)

    threading.Thread(target=work).start()
    libc.pthread_exit(None)


def pairs():
    left, right = socket.socketpair(type=socket.SOCK_DGRAM)
    left.send(b"one")
    left.send(b"two")
    print(right.recv(9), right.recv(9), left.get_inheritable())


def datagram(path):
    with unix(socket.SOCK_DGRAM) as receiver:
        receiver.bind(path)
        print("up", flush=True)
        while True:
            print(receiver.recv(9).decode(), flush=True)


def send(path):
    for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW):
        outcome(lambda: unix(kind).sendto(b"alone", path))
        outcome(lambda: socket.socketpair(type=kind)[0].sendmsg([b"pair"], [], 0, path))
    print("sent")


def race(path):
    """One thread connects while another swaps the descriptor and the address. Prints whether the path was reached."""
    own = listening("own", backlog=4096)
    good, bad = (struct.pack("H108s", socket.AF_UNIX, name.encode()) for name in ("own", path))
    address, slot, current, done = ctypes.create_string_buffer(good), os.dup(0), [unix()], []
    other = socket.socket(type=socket.SOCK_DGRAM)

    def swap():
        while not done:
            for content, fd in ((bad, current[0]), (good, other), (good, current[0])):
                libc.dup2(fd.fileno(), slot)
                libc.memcpy(address, content, len(content))
                os.sched_yield()

    thread = threading.Thread(target=swap)
    thread.start()
    peers = set()
    for _ in range(3000):
        current[0] = client = unix(socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
        time.sleep(0.0001)
        libc.connect(slot, address, len(good))
        outcome(lambda: peers.add(client.getpeername()))
        if path in peers:
            break
    done.append(own)
    thread.join()
    print(path in peers)


def adopt(path):
    """Puts the host's socket where one of its own was bound, before that listens."""
    server = unix()
    server.bind("own")
    os.rename(path, "own")
    server.listen()
    print(connecting("own"))
    os.rename("own", path)


def namesake(name):
    """Listens on the host's abstract name with another type, and then in another network namespace."""
    name = "\0" + name
    client, kept = unix(), [listening(name, socket.SOCK_SEQPACKET)]
    print(connecting(name))
    assert libc.unshare(0x10000000 | 0x40000000) == 0
    kept.append(listening(name))
    print(outcome(client.connect, name), connecting(name))


def ways_round():
    seccomp = {"x86_64": 317, "aarch64": 277}[os.uname().machine]
    for call in ((425, 1, None), (seccomp, 1, 8, None)):  # io_uring_setup; a filter with a listener
        libc.syscall(*call)
        print(errno.errorcode[ctypes.get_errno()])


globals()[sys.argv[1]](*sys.argv[2:])
