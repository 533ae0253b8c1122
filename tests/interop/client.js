// Runs each stream of events through the reference client, over a mocked fetch.
import { HttpAgent } from "@ag-ui/client";
import { answerEach } from "./answer.js";

console.warn = console.error = () => {};

await answerEach(async (stream) => {
  const body = stream.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("");
  const headers = { "content-type": "text/event-stream" };
  globalThis.fetch = async () => new Response(body, { headers });
  const agent = new HttpAgent({ url: "http://127.0.0.1/mocked", fetch: globalThis.fetch });
  const events = [];
  let error = null;
  try {
    await agent.runAgent({}, { onEvent: ({ event }) => void events.push(structuredClone(event)) });
  } catch (failure) {
    error = String(failure.message);
  }
  return { error, events, messages: agent.messages, state: agent.state };
});
