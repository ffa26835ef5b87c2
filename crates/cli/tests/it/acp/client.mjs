// Arguments: the SDK's module and pawl. Prints a line for each thing that it hears.
import { spawn } from "node:child_process";
import { Readable, Writable } from "node:stream";

const acp = await import(process.argv[2]);
const pawl = spawn(process.argv[3], ["acp"], { stdio: ["pipe", "pipe", "inherit"] });
const place = { cwd: process.cwd(), mcpServers: [] };

await acp
  .client({ name: "test" })
  .onNotification("session/update", ({ params: { update } }) => {
    const content = update.content?.text ?? update.content?.map((part) => part.type).join();
    console.log([update.sessionUpdate, update.title, update.status, content].filter(Boolean).join(" "));
  })
  .onRequest("elicitation/create", ({ params }) => {
    const [answer] = params.requestedSchema.properties.answer.enum;
    console.log("answers", answer);
    return { action: "accept", content: { answer } };
  })
  .onRequest("session/request_permission", ({ params }) => {
    console.log("allows", params.toolCall.title);
    const { optionId } = params.options.find((option) => option.kind === "allow_once");
    return { outcome: { outcome: "selected", optionId } };
  })
  .connectWith(acp.ndJsonStream(Writable.toWeb(pawl.stdin), Readable.toWeb(pawl.stdout)), async (agent) => {
    const clientCapabilities = { elicitation: { form: {} } };
    await agent.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities });
    const { sessionId } = await agent.request("session/new", place);
    await agent.request("session/set_mode", { sessionId, modeId: "ask" });
    const { stopReason } = await agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text: "paint" }] });
    const { sessions } = await agent.request("session/list", {});
    console.log(stopReason, "of", sessions[0].title);
    await agent.request("session/load", { sessionId, ...place });
    await agent.request("session/close", { sessionId });
  });
pawl.stdin.end();
