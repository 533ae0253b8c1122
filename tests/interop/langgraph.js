// Holds a conversation through the reference HttpAgent: a question, a tool's result, an approval.
import { HttpAgent } from "@ag-ui/client";
import { answerEach } from "./answer.js";

await answerEach(async ({ url, tools, approved }) => {
  const complaints = [];
  console.warn = console.error = (...parts) => complaints.push(parts.join(" "));
  const agent = new HttpAgent({ url });
  const run = async (parameters) => {
    let outcome;
    const onRunFinishedEvent = ({ event }) => void (outcome = event.outcome);
    await agent.runAgent({ tools, ...parameters }, { onRunFinishedEvent });
    return outcome;
  };
  agent.addMessage({ id: "question", role: "user", content: "Stock up." });
  const [toolCallId, ...otherCalls] = (await run()).pendingToolCallIds;
  agent.addMessage({ id: "answer", role: "tool", toolCallId, content: "rye" });
  const [{ id: interruptId }] = (await run()).interrupts;
  await run({ resume: [{ interruptId, status: "resolved", payload: { approved } }] });
  return { complaints, otherCalls, messages: agent.messages };
});
