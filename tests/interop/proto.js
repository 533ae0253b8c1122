import { decode, encode } from "@ag-ui/proto";
import { answerEach } from "./answer.js";

await answerEach(({ event, ours }) => ({
  written: Buffer.from(encode(event)).toString("hex"),
  read: decode(Buffer.from(ours, "hex")),
}));
