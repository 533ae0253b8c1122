// Runs the reference HttpAgent against a server on loopback.
import { HttpAgent } from "@ag-ui/client";
import { answerEach } from "./answer.js";

await answerEach(async ({ url, accept }) => {
  let contentType;
  const warnings = [];
  console.warn = (line) => void warnings.push(line);
  class Agent extends HttpAgent {
    requestInit(input) {
      const init = super.requestInit(input);
      return { ...init, headers: { ...init.headers, Accept: accept } };
    }
  }
  const notingFetch = async (...request) => {
    const response = await fetch(...request);
    contentType = response.headers.get("content-type");
    return response;
  };
  const agent = new Agent({ url, fetch: notingFetch });
  const events = [];
  await agent.runAgent({}, { onEvent: ({ event }) => void events.push(structuredClone(event)) });
  return { contentType, events, warnings, messages: agent.messages, state: agent.state };
});
