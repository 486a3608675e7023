#!/usr/bin/env node
// Runs the binary from this platform's package with inherited stdio, and forwards signals to it.

const { spawn } = require("node:child_process");
const { constants } = require("node:os");

const PLATFORM_PACKAGE = `file-manager-mcp-${process.platform}-${process.arch}`;
const BINARY_NAME = process.platform === "win32" ? "file-manager-mcp.exe" : "file-manager-mcp";
// By shell convention, a process that signal N terminates has the exit code 128 + N.
const SIGNAL_EXIT_CODE_BASE = 128;

function exitWithError(message) {
  console.error(`error: ${message}`);
  process.exit(2);
}

function resolveBinaryPath() {
  try {
    return require.resolve(`${PLATFORM_PACKAGE}/${BINARY_NAME}`);
  } catch {
    exitWithError(
      `${PLATFORM_PACKAGE} is not installed. Reinstall with optional dependencies, or build from source.`,
    );
  }
}

const server = spawn(resolveBinaryPath(), process.argv.slice(2), { stdio: "inherit" });
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  process.on(signal, () => server.kill(signal));
}
server.on("error", (error) => exitWithError(error.message));
server.on("exit", (code, signal) => {
  process.exit(code ?? SIGNAL_EXIT_CODE_BASE + constants.signals[signal]);
});
