// Formats a thrown value, with the positions of its stack mapped from the bundle to the sources.

export interface LineMap {
  sources: string[];
  /** By line of the bundle: an index into `sources` and a line there, or 0 if it has no origin. */
  lines: ([number, number] | 0)[];
}

/** Appended to the bundle by rolldown.config.ts. */
declare const BUNDLE_LINE_MAP: LineMap;

const MAX_FRAME_COUNT = 10;

/** The frames of packages are omitted below this depth, so that the author's are within the limit. */
const MAX_PACKAGE_DEPTH = 3;

function formatFrame(frame: string): string[] {
  const [, name, bundleLine] = /^(.*)@.*component\.js:(\d+):\d+$/.exec(frame) ?? [];
  const origin = BUNDLE_LINE_MAP.lines[Number(bundleLine) - 1];
  if (!origin) return [];
  const source = BUNDLE_LINE_MAP.sources[origin[0]];
  // The frames of the SDK and of jco's `node:` modules do not help the author.
  if (/^sdk\/|@bytecodealliance\/|\0|jco-node/.test(source)) return [];
  return [`    at ${name || "<anonymous>"} (${source}:${origin[1]})`];
}

export function formatError(error: unknown): string {
  if (typeof error === "string") return error;
  if (!(error instanceof Error)) return `Uncaught ${JSON.stringify(error)}`;
  const frames = (error.stack ?? "")
    .split("\n")
    .flatMap(formatFrame)
    .filter((frame, depth) => depth < MAX_PACKAGE_DEPTH || !frame.includes("node_modules/"));
  return [`${error.name}: ${error.message}`, ...frames.slice(0, MAX_FRAME_COUNT)].join("\n");
}
