import { readFileSync } from "node:fs";

// Reads a JSON array of questions, and writes the array of their answers.
export async function answerEach(answer) {
  const answers = [];
  for (const question of JSON.parse(readFileSync(0, "utf8"))) answers.push(await answer(question));
  process.stdout.write(JSON.stringify(answers));
}
