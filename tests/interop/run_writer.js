// Runs each stream of events through the reference client, from the given messages and state.
import { HttpAgent } from "@ag-ui/client";
import { answerEach } from "./answer.js";

await answerEach(async ({ input, events }) => {
  const complaints = [];
  console.warn = console.error = (...parts) => complaints.push(parts.join(" "));
  const body = events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("");
  const agent = new HttpAgent({
    url: "http://127.0.0.1/mocked",
    fetch: async () => new Response(body, { headers: { "content-type": "text/event-stream" } }),
    threadId: input.threadId,
    initialMessages: input.messages,
    initialState: input.state,
  });
  await agent.runAgent({ runId: input.runId }).catch((error) => complaints.push(error.message));
  return { complaints, messages: agent.messages, state: agent.state };
});
