// Times a JavaScript decoder on request. Usage: node node_peers.js DECODER FILE
// For each line "time" on stdin it prints seconds; for "show", the events as JSON.
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { decode } from "@ag-ui/proto";
import { createParser } from "eventsource-parser";

const CHUNK_SIZE = 64 * 1024;

const decoders = {
  proto(body, sink) {
    for (let at = 0; at < body.length; ) {
      const end = at + 4 + body.readUInt32BE(at);
      sink(decode(body.subarray(at + 4, end)));
      at = end;
    }
  },
  sse(body, sink) {
    const parser = createParser({ onEvent: ({ data }) => sink(JSON.parse(data)) });
    const text = new TextDecoder();
    for (let at = 0; at < body.length; at += CHUNK_SIZE) {
      parser.feed(text.decode(body.subarray(at, at + CHUNK_SIZE), { stream: true }));
    }
  },
};

const run = decoders[process.argv[2]];
const body = readFileSync(process.argv[3]);
let last;

for await (const request of createInterface({ input: process.stdin })) {
  const events = [];
  const start = performance.now();
  run(body, request === "show" ? (event) => events.push(event) : (event) => (last = event));
  const seconds = (performance.now() - start) / 1000;
  console.log(JSON.stringify(request === "show" ? events : seconds));
}
