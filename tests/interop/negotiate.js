import { EventEncoder } from "@ag-ui/encoder";
import { answerEach } from "./answer.js";

await answerEach((accept) => new EventEncoder({ accept }).getContentType());
