// Runs the official conformance suite: node conformance.mjs URL ARGUMENTS…
// It cannot send a token, so it goes through a loopback proxy that adds one.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { pipeline } from "node:stream";

const [url, ...options] = process.argv.slice(2);
const server = new URL(url);

const proxy = createServer((incoming, outgoing) => {
  const headers = { ...incoming.headers, authorization: `Bearer ${process.env.FILE_MANAGER_TOKEN}` };
  for (const name of ["host", "origin"].filter((name) => headers[name])) {
    headers[name] = headers[name].replace(proxyHost, server.host);
  }
  const forwarded = request(server, { method: incoming.method, headers }, (response) => {
    outgoing.writeHead(response.statusCode, response.headers).flushHeaders();
    pipeline(response, outgoing, () => {});
  });
  pipeline(incoming, forwarded, () => {});
});
await once(proxy.listen(0, "127.0.0.1"), "listening");
const proxyHost = `127.0.0.1:${proxy.address().port}`;

const suite = join(import.meta.dirname, "node_modules/@modelcontextprotocol/conformance/dist/index.js");
const command = [suite, "server", "--url", `http://${proxyHost}/mcp`, ...options];
const [code] = await once(spawn(process.execPath, command, { stdio: "inherit" }), "exit");
process.exit(code);
