import { existsSync, readFileSync } from "node:fs";
import type { Manifest } from "./sdk/types.ts";

export const manifest: Manifest = {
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

export function countWords(text: string): number {
  return text.split(/\s+/).filter(Boolean).length;
}

export function call({ filename }: { filename: string }): string {
  // A thrown string is the error that the model reads. An `Error` is reported with its stack.
  if (!existsSync(filename)) throw `${filename} does not exist`;
  return `${countWords(readFileSync(filename, "utf8"))} words`;
}
