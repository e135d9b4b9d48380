// An editor on the ACP SDK: `node editor.mjs COMMAND...` takes the agent through one turn and prints what it saw.
// Like some real editors, it does what it is asked with no check of the path or of its own capabilities.
// $MCP_SERVERS, a JSON list, names servers for the agent to start.
import * as acp from "@agentclientprotocol/sdk";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { Readable, Writable } from "node:stream";

const child = spawn(process.argv[2], process.argv.slice(3), { stdio: ["pipe", "pipe", "inherit"] });
const exited = once(child, "exit");
const seen = { updates: [], permissions: [] };

await acp
  .client({ name: "editor" })
  .onNotification("session/update", ({ params }) => void seen.updates.push(params.update))
  .onRequest("session/request_permission", ({ params }) => {
    seen.permissions.push(params.toolCall);
    const { optionId } = params.options.find((option) => option.kind === "allow_once");
    return { outcome: { outcome: "selected", optionId } };
  })
  .onRequest("fs/read_text_file", ({ params }) => ({ content: readFileSync(params.path, "utf8") }))
  .onRequest("fs/write_text_file", ({ params }) => writeFileSync(params.path, params.content) ?? {})
  .onRequest("terminal/create", ({ params }) => ({ terminalId: `${spawnSync(params.command, params.args).status}` }))
  .connectWith(acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)), async (agent) => {
    seen.initialized = await agent.request("initialize", {
      protocolVersion: acp.PROTOCOL_VERSION,
      clientCapabilities: { fs: { readTextFile: true, writeTextFile: true }, terminal: true, auth: { terminal: true } },
    });
    const mcpServers = JSON.parse(process.env.MCP_SERVERS ?? "[]");
    const { sessionId } = await agent.request("session/new", { cwd: process.cwd(), mcpServers });
    seen.answer = await agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text: "Go on." }] });
  });

child.stdin.end();
[seen.code] = await exited;
console.log(JSON.stringify(seen));
