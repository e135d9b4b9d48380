// Loaded into every Node process in a sandbox that has a proxy. Most Node clients ignore the proxy's variables, so
// their connections are led through it here, beneath HTTP and TLS. It permits nothing: the proxy judges each one.
"use strict";
const net = require("net");

const PROXY = { host: "127.0.0.1", port: 0 }; // the launch adds a call of start() or startFor()
const LOCAL = /^(.*\.)?localhost\.?$|^127(\.\d+){1,3}$|^(0+:){7}0*[01]$|^0$|^::1?$|^::ffff:127\.|^0\.0\.0\.0$/i;
const REPLY_LENGTH = 12; // the choice of a method, and the answer

// Sends the SOCKS request before Node learns that the socket is connected, so that it never sees these bytes.
function negotiate(socket, fd, host, port, done) {
  const fs = require("fs");
  const { EACCES, EHOSTUNREACH, ECONNRESET } = require("os").constants.errno;
  const name = Buffer.from(host);
  const reply = Buffer.alloc(REPLY_LENGTH);
  let length = -1;
  (function poll(delay) {
    if (socket.destroyed) return;
    try {
      if (length < 0) {
        fs.writeSync(fd, Buffer.from([5, 1, 0, 5, 1, 0, 3, name.length, ...name, port >> 8, port & 0xff]));
        length = 0;
      }
      while (length < REPLY_LENGTH) {
        const count = fs.readSync(fd, reply, length, REPLY_LENGTH - length, null);
        if (count === 0) return done(-ECONNRESET);
        length += count;
      }
    } catch (error) {
      return error.code === "EAGAIN" ? later(poll, delay, Math.min(delay + 1, 50)) : done(-ECONNRESET);
    }
    done(reply[3] === 0 ? 0 : reply[3] === 2 ? -EACCES : -EHOSTUNREACH);
  })(1);
}

const later = setTimeout; // before a test's fake timers replace it

function tunnel(socket, host, port, isWanted) {
  const handle = socket._handle;
  const connect = handle.connect;
  handle.connect = function (request, ...given) {
    delete handle.connect;
    if (!isWanted()) return connect.call(this, request, ...given);
    const complete = request.oncomplete;
    request.oncomplete = (status, ...rest) => {
      const done = (outcome) => complete.call(Object.assign(request, { address: host, port }), outcome, ...rest);
      status === 0 ? negotiate(socket, handle.fd, host, port, done) : done(status);
    };
    return connect.call(this, request, PROXY.host, PROXY.port);
  };
}

function isRemote(host) {
  return typeof host === "string" && host !== "" && !LOCAL.test(host) && !isOwn(host);
}

// This machine's own name and addresses, and whatever else /etc/hosts leads to the loopback.
let own;
function isOwn(host) {
  if (!own) {
    const os = require("os");
    own = new Set([os.hostname()]);
    try {
      for (const line of require("fs").readFileSync("/etc/hosts", "utf8").split("\n")) {
        const [address, ...names] = line.replace(/#.*/, "").trim().split(/\s+/);
        if (LOCAL.test(address)) names.forEach((name) => own.add(name));
      }
      for (const { address } of Object.values(os.networkInterfaces()).flat()) own.add(address);
    } catch {
      // The names so far will do.
    }
  }
  return own.has(host);
}

function leadSockets(isLed) {
  const usualLookup = require("dns").lookup;
  const connect = net.Socket.prototype.connect;
  net.Socket.prototype.connect = function (...given) {
    const [options, listener] = Array.isArray(given[0]) ? given[0] : net._normalizeArgs(given);
    if (options.path || !isRemote(options.host) || !isLed(options)) return connect.apply(this, given);
    // Tests lead a made-up name to their own server, with a lookup of their own or by replacing Node's.
    const dns = require("dns");
    const theirs = net.isIP(options.host) ? null : options.lookup || (dns.lookup !== usualLookup && dns.lookup);
    let wanted = true;
    const lookup = (name, hints, found) => {
      if (!theirs) return process.nextTick(found, null, PROXY.host, 4);
      theirs(name, hints, (error, answer) => {
        const address = Array.isArray(answer) ? answer[0] && answer[0].address : answer;
        wanted = Boolean(error) || typeof address !== "string" || !LOCAL.test(address);
        process.nextTick(found, null, wanted ? PROXY.host : address, wanted ? 4 : net.isIP(address));
      });
    };
    const host = net.isIP(options.host) ? "proxy" : options.host; // an address would skip the lookup
    const direct = { host, lookup, family: 4, autoSelectFamily: false };
    const result = connect.call(this, { ...options, ...direct }, ...(listener ? [listener] : []));
    tunnel(this, options.host, Number(options.port), () => wanted);
    return result;
  };
}

// axios asks a proxy for "GET https://..." in clear, and leaves TLS to it. Here the client does its own.
function secureRequests() {
  const http = require("http");
  const request = http.request;
  http.request = function (options, ...rest) {
    const toProxy = options && Number(options.port) === PROXY.port && (options.hostname || options.host) === PROXY.host;
    if (!toProxy || !/^https:\/\//i.test(options.path)) return request.call(this, options, ...rest);
    const url = new URL(options.path);
    const host = url.hostname.replace(/^\[|\]$/g, "");
    const target = { protocol: "https:", host, hostname: host, port: url.port || 443, path: url.pathname + url.search };
    return require("https").request({ ...options, ...target, agent: options.agents && options.agents.https }, ...rest);
  };
}

function start(port) {
  PROXY.port = port;
  // A job that has left the sandbox may still have the script, and has no proxy.
  if (process.env.SOCKS_PROXY !== undefined && net._normalizeArgs) {
    leadSockets(() => true);
    secureRequests();
  }
}

// Under an open network, for the hosts that have a credential.
function startFor(hosts) {
  const [, port] = /^http:\/\/127\.0\.0\.1:(\d+)$/.exec(process.env.HTTPS_PROXY) || [];
  const patterns = hosts.map((host) => {
    const place = (/:\d+$/.test(host) ? host : `${host}:443`).replace(/[[\]]/g, "");
    return new RegExp(`^${place.replace(/\./g, "\\.").replace(/\*/g, ".*")}$`, "i");
  });
  PROXY.port = Number(port);
  if (port && net._normalizeArgs) {
    leadSockets((options) => patterns.some((pattern) => pattern.test(`${options.host}:${options.port}`)));
    secureRequests();
  }
}
