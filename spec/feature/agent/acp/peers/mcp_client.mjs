// A client on the MCP SDK: `node mcp_client.mjs CALLS COMMAND...` makes the calls, a JSON list, and prints the results
// with every line of the server's that it could not read.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [calls, command, ...args] = process.argv.slice(2);
const seen = { results: [], unreadable: [] };
const client = new Client({ name: "client", version: "1" });
client.onerror = (error) => seen.unreadable.push(error.message);
await client.connect(new StdioClientTransport({ command, args }));
for (const call of JSON.parse(calls)) {
  seen.results.push(await client.callTool(call));
}
await client.close();
console.log(JSON.stringify(seen));
