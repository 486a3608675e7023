// Configures jco's bundler, and embeds the line numbers that errors.ts needs.

import { SourceMap } from "node:module";
import { relative } from "node:path";
import type { OutputChunk, Plugin, RolldownOptions } from "rolldown";
import type { LineMap } from "./errors.ts";

/** jco's own `node:` modules cause these in every build. */
const JCO_WARNINGS = ["SOURCEMAP_BROKEN", "TOLERATED_TRANSFORM"];

function buildLineMap(chunk: OutputChunk): LineMap {
  const sourceMap = new SourceMap(JSON.parse(String(chunk.map)));
  const sources: string[] = [];
  const lines = chunk.code.split("\n").map((text, index): LineMap["lines"][number] => {
    const entry = sourceMap.findEntry(index, Math.max(text.search(/\S/), 0));
    if (!("originalSource" in entry) || entry.generatedLine !== index) return 0;
    if (!sources.includes(entry.originalSource)) sources.push(entry.originalSource);
    return [sources.indexOf(entry.originalSource), entry.originalLine + 1];
  });
  return { sources, lines };
}

const embedLineMap: Plugin = {
  name: "embed-line-map",
  generateBundle(_, bundle) {
    for (const [name, file] of Object.entries(bundle)) {
      if (file.type === "chunk") {
        file.code += `\nconst BUNDLE_LINE_MAP = ${JSON.stringify(buildLineMap(file))};\n`;
      } else if (name.endsWith(".map")) {
        delete bundle[name];
      }
    }
  },
};

export default {
  external: /^file-manager:/,
  plugins: [embedLineMap],
  onLog(level, log, handleLog) {
    if (!JCO_WARNINGS.includes(log.code ?? "")) handleLog(level, log);
  },
  output: {
    sourcemap: "hidden",
    sourcemapPathTransform: (source, mapPath) =>
      relative(".", `${mapPath}/../${source}`).replaceAll("\\", "/"),
  },
} satisfies RolldownOptions;
