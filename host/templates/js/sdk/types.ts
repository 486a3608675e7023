export type Right = "list" | "read" | "create" | "modify" | "move" | "delete" | "undo";

export interface Manifest {
  name: string;
  version: string;
  /** Tells the model when to use the tool. */
  description: string;
  inputSchema: object;
  /** With this, `call` returns an object that matches it. */
  outputSchema?: object;
  /** The globs for each requested right. */
  needs: Partial<Record<Right, string[]>>;
}

/** The second argument of `call`. */
export interface Context {
  /** The tool's `[tools.NAME.settings]` table. */
  settings: Record<string, unknown>;
  /** A private directory that is deleted after the call. */
  temporaryDirectory: string;
}

/** An image or audio result. */
export interface Media {
  mimeType: string;
  data: Uint8Array;
}
