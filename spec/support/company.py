"""A company's proxy: company.py LOG CERTIFICATE PRIVATE_KEY TRUSTED.

It speaks HTTP at port 3128 and SOCKS5 at 1080, and demands a login. It ends TLS to port 443 with its own certificate,
and trusts the authority in TRUSTED. It refuses forbidden.*, and appends each destination that it is asked for to LOG.
"""

import asyncio
import base64
import socket
import ssl
import sys
import urllib.parse

USER, PASSWORD = b"staff", b"R3alK3y:p@ss"
log, certificate, private_key, trusted = sys.argv[1:]
ours = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
ours.load_cert_chain(certificate, private_key)
theirs = ssl.create_default_context(cafile=trusted)


def record(line):
    with open(log, "a") as file:
        file.write(line + "\n")


async def copy(reader, writer):
    while chunk := await reader.read(1 << 16):
        writer.write(chunk)
        await writer.drain()
    writer.write_eof() if writer.can_write_eof() else writer.close()


async def carry(reader, writer, host, port, reply=b"", request=b""):
    far_reader, far_writer = await asyncio.open_connection(host, port, ssl=theirs if port == 443 else None)
    far_writer.write(request)
    if port == 443:
        writer.transport.pause_reading()  # or the client's greeting could be read as plain bytes
    writer.write(reply)
    if port == 443:
        await writer.start_tls(ours)
    await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer), return_exceptions=True)


async def http(reader, writer):
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().split("\r\n")
    method, target, version = first.split()
    url = urllib.parse.urlsplit("//" + target if method == "CONNECT" else target)
    logins = [line.split()[-1] for line in lines if line.lower().startswith("proxy-authorization:")]
    record(f"{method} {target}")
    if logins != [base64.b64encode(USER + b":" + PASSWORD).decode()]:
        writer.write(b"HTTP/1.1 407 Who Are You\r\nProxy-Authenticate: Basic\r\nContent-Length: 0\r\n\r\n")
    elif url.hostname.startswith("forbidden."):
        writer.write(b"HTTP/1.1 451 Not At Work\r\nContent-Length: 0\r\n\r\n")
    elif method == "CONNECT":
        await carry(reader, writer, url.hostname, url.port, reply=b"HTTP/1.0 200 Connected\r\nVia: company\r\n\r\n")
    else:
        head = [f"{method} {url.path} {version}", *(line for line in lines if not line.lower().startswith("proxy-"))]
        await carry(reader, writer, url.hostname, url.port or 80, request="\r\n".join(head).encode())
    writer.close()


async def socks(reader, writer):
    async def counted():
        return await reader.readexactly((await reader.readexactly(1))[0])

    await reader.readexactly(1)
    writer.write(b"\5\2" if 2 in await counted() else b"\5\xff")
    await reader.readexactly(1)
    if (await counted(), await counted()) == (USER, PASSWORD):
        writer.write(b"\1\0")
        is_name = (await reader.readexactly(4))[3] == 3
        host = (await counted()).decode() if is_name else socket.inet_ntoa(await reader.readexactly(4))
        port = int.from_bytes(await reader.readexactly(2), "big")
        record(f"SOCKS {host}:{port}")
        if host.startswith("forbidden."):
            writer.write(b"\5\2\0\1" + bytes(6))
        else:
            await carry(reader, writer, host, port, reply=b"\5\0\0\3\7company\0\0")
    else:
        writer.write(b"\1\1")
    writer.close()


async def main():
    await asyncio.start_server(socks, "0.0.0.0", 1080)
    await (await asyncio.start_server(http, "0.0.0.0", 3128)).serve_forever()


asyncio.run(main())
