// Runs the core workflow through an official TypeScript client: node workflow.mjs v1|v2 [URL]

import assert from "node:assert/strict";
import { copyFileSync } from "node:fs";

const [sdkVersion, url] = process.argv.slice(2);
const { SERVER, FILE_MANAGER_HOME, FILE_MANAGER_TOKEN } = process.env;
const toolsChanged = Promise.withResolvers();

async function importSdk() {
  const moduleNames =
    sdkVersion === "v1"
      ? ["sdk/client/index.js", "sdk/client/stdio.js", "sdk/client/streamableHttp.js"]
      : ["client", "client/stdio"];
  const modules = await Promise.all(moduleNames.map((name) => import(`@modelcontextprotocol/${name}`)));
  return Object.assign({}, ...modules);
}

const { Client, StdioClientTransport, StreamableHTTPClientTransport } = await importSdk();
const client = new Client(
  { name: "test", version: "1" },
  {
    listChanged: { tools: { onChanged: (_, tools) => toolsChanged.resolve(tools) } },
    ...(sdkVersion === "v2" && { versionNegotiation: { mode: { pin: "2026-07-28" } } }),
  },
);
const requestInit = { headers: { Authorization: `Bearer ${FILE_MANAGER_TOKEN}` } };
await client.connect(
  url
    ? new StreamableHTTPClientTransport(new URL(url), { requestInit })
    : new StdioClientTransport({ command: SERVER, env: process.env }),
);

async function callTool(name, args) {
  const result = await client.callTool({ name, arguments: args });
  assert(!result.isError, JSON.stringify(result));
  return result.content[0].text;
}

assert.equal(client.getServerVersion().name, "file-manager");
assert.equal((await client.listTools()).tools.length, 20);
const hello = { filename: "hello.txt", content: "Hello, world!" };
assert.equal(await callTool("create-file", hello), "Created file: hello.txt");
assert.equal(await callTool("list-files", {}), "hello.txt");
assert.equal(await callTool("read-file", { filename: "hello.txt" }), hello.content);
assert((await client.callTool({ name: "create-file", arguments: hello })).isError);

const extraFiles = { "notes.md": "# Notes", "my-note.txt": "milk", "data.json": "{}", "run.py": "pass" };
for (const [filename, content] of Object.entries(extraFiles)) {
  await callTool("create-file", { filename, content });
}
const [header, ...matches] = (await callTool("search-files", { query: "note" })).split("\n");
assert.deepEqual([header, ...matches], ["Found 2 file(s):", "my-note.txt", "notes.md"]);
for (const filename of matches) {
  assert.equal(await callTool("read-file", { filename }), extraFiles[filename]);
}
for (const filename of (await callTool("list-files", {})).split("\n")) {
  await callTool("move-file", { filename });
}
assert.equal(await callTool("list-files", {}), "json/\nmd/\npy/\ntxt/");

const timeout = setTimeout(() => assert.fail("timed out waiting for tools/list_changed"), 120_000);
copyFileSync("plugin.wasm", `${FILE_MANAGER_HOME}/plugins/plugin.wasm`);
assert.equal((await toolsChanged.promise).length, 21);
assert.equal(JSON.parse(await callTool("find-duplicates", {})).total_groups, 0);
clearTimeout(timeout);
await client.close();
