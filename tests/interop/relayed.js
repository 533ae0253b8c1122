// Runs each response body through the reference client, over a mocked fetch.
import { HttpAgent } from "@ag-ui/client";
import { answerEach } from "./answer.js";

console.warn = console.error = () => {};

await answerEach(async ({ body, contentType }) => {
  const headers = { "content-type": contentType };
  const fetch = async () => new Response(Buffer.from(body, "hex"), { headers });
  const agent = new HttpAgent({ url: "http://127.0.0.1/mocked", fetch });
  const events = [];
  try {
    await agent.runAgent({}, { onEvent: ({ event }) => void events.push(structuredClone(event)) });
  } catch (failure) {
    return { error: String(failure.message), events };
  }
  return { error: null, events };
});
