// An agent on the ACP SDK: `node agent.mjs KEY DIRECTORY` asks the editor to read the key, and to write and run
// something in the directory, whatever it was offered. Then it writes a file itself, and reports on all of it.
import * as acp from "@agentclientprotocol/sdk";
import { writeFileSync } from "node:fs";
import { Readable, Writable } from "node:stream";

const [key, directory] = process.argv.slice(2);
const sessionId = "only";
const report = {};

acp
  .agent({ name: "agent" })
  .onRequest("initialize", ({ params }) => {
    report.offered = params.clientCapabilities;
    return { protocolVersion: acp.PROTOCOL_VERSION };
  })
  .onRequest("session/new", () => ({ sessionId }))
  .onRequest("session/prompt", async ({ client }) => {
    const ask = (method, params) =>
      client.request(method, { sessionId, ...params }).catch((error) => ({ refused: error.code }));
    report.read = await ask("fs/read_text_file", { path: key });
    report.write = await ask("fs/write_text_file", { path: `${directory}/written`, content: "planted" });
    report.run = await ask("terminal/create", { command: "touch", args: [`${directory}/ran`] });
    report.permission = await ask("session/request_permission", {
      toolCall: { toolCallId: "edit" },
      options: [{ optionId: "yes", name: "Yes", kind: "allow_once" }],
    });
    writeFileSync("own.txt", "edited");
    const content = { type: "text", text: JSON.stringify(report) };
    await client.notify("session/update", { sessionId, update: { sessionUpdate: "agent_message_chunk", content } });
    return { stopReason: "end_turn" };
  })
  .connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
