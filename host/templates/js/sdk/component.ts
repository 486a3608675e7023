// The entry point of the component. It adapts the project's `manifest` and `call` to wit/.

import { getJson } from "file-manager:settings/settings@0.1.0";
import { getDirectory } from "file-manager:temporary/temporary@0.1.0";
import * as project from "#tool";
import { formatError } from "./errors.ts";
import type { Context, Manifest, Media } from "./types.ts";

const manifest: Manifest = project.manifest;
const call: (args: never, context: Context) => unknown = project.call;

function convertContent(value: unknown): object {
  if (typeof value === "string") return { tag: "text", val: value };
  if ((value as Media | undefined)?.data instanceof Uint8Array) return { tag: "media", val: value };
  throw `call returned ${typeof value}; expected a string, { mimeType, data }, or an array of those`;
}

function convertResult(result: unknown): object {
  if (!manifest.outputSchema) return { content: [result].flat().map(convertContent) };
  const structured = JSON.stringify(result);
  return { content: [convertContent(structured)], structured };
}

export const tool = {
  describe(): object {
    const { inputSchema, outputSchema, needs } = manifest;
    return {
      ...manifest,
      inputSchema: JSON.stringify(inputSchema),
      outputSchema: JSON.stringify(outputSchema),
      needs: Object.entries(needs).map(([right, paths]) => ({ right, paths })),
    };
  },

  async call(json: string): Promise<object> {
    const context = { settings: JSON.parse(getJson()), temporaryDirectory: getDirectory() };
    try {
      return convertResult(await call(JSON.parse(json) as never, context));
    } catch (error) {
      // Only a thrown string becomes the call's error. Any other value traps the instance.
      throw formatError(error);
    }
  },
};
