// Guards a Node process by the rules in its environment. `process.py` does the same for Python.
"use strict";

const children = require("child_process");
const fs = require("fs");
const net = require("net");

const LOCAL = "127.0.0.1";
const ALSO_LOCAL = ["localhost", "::1", "0.0.0.0", "::", "::ffff:127.0.0.1"];
const SEPARATORS = { PYTHONPATH: require("path").delimiter, NODE_OPTIONS: " " };
const HEAD_BYTES = 16 * 1024;
const REQUEST_LINE = /^([A-Z]{3,7}) (\S+) HTTP\/1\.[01]\r\n/;

// An address is the text "host port", which a Set can compare.
function normal(host, port) {
  const name = String(host).toLowerCase().replace(/^\[|\]$|\.$/g, "");
  return `${ALSO_LOCAL.includes(name) ? LOCAL : name} ${Number(port)}`;
}

function addressOf(url) {
  try {
    const { hostname, port, protocol } = new URL(url);
    return normal(hostname, port || (protocol === "http:" ? 80 : 443));
  } catch (notAUrl) {
    return "";
  }
}

// The URL of the HTTP request that this chunk begins, or "" if it begins none.
function destination(chunk, scheme) {
  const start = (size) =>
    Buffer.isBuffer(chunk) ? chunk.toString("latin1", 0, size) : String(chunk).slice(0, size);
  if (!(typeof chunk === "string" || Buffer.isBuffer(chunk)) || !/^[A-Z]{3}/.test(start(3))) {
    return "";
  }
  const head = start(HEAD_BYTES);
  const [, method, target] = REQUEST_LINE.exec(head) || [];
  if (!target) return "";
  if (method === "CONNECT") return `https://${target}`;
  if (!target.startsWith("/")) return target;
  const host = /\r\nhost: *(\S+)/i.exec(head);
  return host ? `${scheme}://${host[1]}` : "";
}

// Gives a function that takes a destination and the socket's other end, and gives an error or null.
function checker(rules) {
  const [ours, allowed, barred] = [rules.ours, rules.allowed, rules.barred].map(
    (addresses) => new Set(addresses.map(([host, port]) => normal(host, port))),
  );
  const hosts = rules.hosts.map(
    (pattern) => new RegExp(`^${pattern.replace(/\./g, "\\.").replace(/\*/g, ".*")}$`),
  );
  const overriding = (address) =>
    rules.variables.find((name) => addressOf(process.env[name]) === address);
  if (rules.may_start_with_own_server) {
    for (const address of rules.variables.map((name) => addressOf(process.env[name]))) {
      if (address.startsWith(`${LOCAL} `) && !barred.has(address)) allowed.add(address);
    }
  }

  function isBarred(address, host) {
    if (rules.intercepted.includes(host) && address.endsWith(" 443")) return true;
    if (allowed.has(address)) return false;
    return barred.has(address) || overriding(address) || hosts.some((each) => each.test(host));
  }

  return (address, peer) => {
    const [host, port] = address.split(" ");
    const isOurs = (each) => ours.has(each) || each === addressOf(process.env.TOOLDRILL_BASE_URL);
    if (!host || isOurs(address) || isOurs(peer) || !isBarred(address, host)) return null;
    try {
      const entry = [host, Number(port), overriding(address) || ""];
      fs.appendFileSync(rules.log, `${JSON.stringify(entry)}\n`);
    } catch (notWritten) {
      // The connection is stopped all the same, and the error says why.
    }
    return new Error(
      `tooldrill stopped a connection to ${host}:${port}, which may be a real model API.`,
    );
  };
}

function watchSockets(check) {
  const { connect, write } = net.Socket.prototype;
  const peers = new WeakMap();

  net.Socket.prototype.connect = function (...given) {
    const [first, second] = Array.isArray(given[0]) ? given[0] : given;
    const options =
      first && typeof first === "object"
        ? first
        : { port: first, host: typeof second === "string" ? second : "" };
    const peer = options.path ? "" : normal(options.host || "localhost", options.port);
    const error = check(peer, peer);
    peers.set(this, peer);
    if (!error) return connect.apply(this, given);
    this.connecting = true; // so that writes wait, as they do for a connection that will fail
    setImmediate(() => this.destroy(error));
    return this;
  };

  // A request through a proxy names its destination only in what it writes.
  net.Socket.prototype.write = function (chunk, ...rest) {
    const url = destination(chunk, this.encrypted ? "https" : "http");
    const peer = url && (peers.get(this) || normal(this.remoteAddress, this.remotePort));
    const error = url && check(addressOf(url), peer);
    if (error) this.destroy(error);
    return write.call(this, chunk, ...rest);
  };
}

// Node's own clients get the user's proxy variables back. Its children keep ours.
// Returns the names of those that were changed.
function doWithoutOurProxy(variables) {
  const changed = Object.keys(variables).filter((name) => process.env[name] === variables[name][0]);
  for (const name of changed) {
    if (variables[name][1] === null) delete process.env[name];
    else process.env[name] = variables[name][1];
  }
  return changed;
}

// Adds the guard to an environment that lacks it, as an MCP server's does.
function withGuard(env, rules) {
  const guarded = { ...env };
  for (const [name, loader] of Object.entries(rules.loaders)) {
    guarded.TOOLDRILL_GUARD = JSON.stringify(rules);
    if (!String(env[name]).includes(loader)) {
      guarded[name] = [loader, env[name]].filter(Boolean).join(SEPARATORS[name]);
    }
  }
  return guarded;
}

// A copy of `process.env` gets our proxy back, and any other environment gets the guard.
function guardChildren(rules, changed) {
  const variables = rules.proxy_variables;

  function guarded(env) {
    if (!env.TOOLDRILL_GUARD) return withGuard(env, rules);
    const untouched = changed.filter((name) => (env[name] ?? null) === variables[name][1]);
    return { ...env, ...Object.fromEntries(untouched.map((name) => [name, variables[name][0]])) };
  }

  const { spawn } = children.ChildProcess.prototype;
  children.ChildProcess.prototype.spawn = function (options) {
    if (options.envPairs) {
      const env = Object.fromEntries(options.envPairs.map((pair) => pair.split(/=([^]*)/)));
      options.envPairs = Object.entries(guarded(env)).map((pair) => pair.join("="));
    }
    return spawn.call(this, options);
  };
  for (const method of ["spawnSync", "execSync", "execFileSync"]) {
    const run = children[method];
    children[method] = (file, ...rest) => {
      const list = Array.isArray(rest[0]) ? [rest[0]] : [];
      const options = rest.find((each) => each && !Array.isArray(each)) || {};
      return run(file, ...list, { ...options, env: guarded(options.env || process.env) });
    };
  }
}

if (process.env.TOOLDRILL_GUARD) {
  const rules = JSON.parse(process.env.TOOLDRILL_GUARD);
  guardChildren(rules, doWithoutOurProxy(rules.proxy_variables));
  watchSockets(checker(rules));
}
