import { existsSync, readFileSync } from "node:fs";

export const manifest = {
  name: "my-tool",
  version: "0.1.0",
  description: "Count the words in a text file.",
  inputSchema: {
    type: "object",
    properties: {
      filename: { type: "string", description: "The file to count.", "x-path": true },
    },
    required: ["filename"],
  },
  needs: { read: ["**"] },
};

export function countWords(text) {
  return text.split(/\s+/).filter(Boolean).length;
}

export function call({ filename }) {
  // A thrown string is the error that the model reads. An `Error` is reported with its stack.
  if (!existsSync(filename)) throw `${filename} does not exist`;
  return `${countWords(readFileSync(filename, "utf8"))} words`;
}
