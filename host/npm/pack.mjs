// Builds a tarball, this platform's npm package, and the launcher's npm package.
// Usage: node pack.mjs BINARY OUTPUT_DIRECTORY

import { execFileSync, execSync } from "node:child_process";
import { copyFileSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";

const PACKAGE_NAME = "file-manager-mcp";
const DESCRIPTION = "An MCP server for one directory, whose tools are sandboxed WASI components";
const PLATFORMS = ["darwin-arm64", "darwin-x64", "linux-arm64", "linux-x64", "win32-x64"];
const DOCUMENTATION_FILES = ["README.md", "LICENSE-APACHE", "LICENSE-MIT"];

const binaryPath = process.argv[2] + (process.platform === "win32" ? ".exe" : "");
const outputDirectory = process.argv[3];
const currentPlatform = `${process.platform}-${process.arch}`;
const versionLine = execFileSync(binaryPath, ["--version"], { encoding: "utf8" });
const version = versionLine.trim().split(" ")[1];

/** Copies `file` and the documentation to a staging directory, calls `pack` on it, and removes it. */
function withStagingDirectory(name, file, pack) {
  const stagingDirectory = join(outputDirectory, name);
  mkdirSync(stagingDirectory);
  for (const source of [file, ...DOCUMENTATION_FILES]) {
    copyFileSync(source, join(stagingDirectory, basename(source)));
  }
  pack(stagingDirectory);
  rmSync(stagingDirectory, { recursive: true });
}

function packTarball() {
  const name = `${PACKAGE_NAME}-${version}-${currentPlatform}`;
  const archiveName = `${name}.tar.gz`;
  withStagingDirectory(name, binaryPath, () => {
    execFileSync("tar", ["-czf", archiveName, name], { cwd: outputDirectory });
  });
  console.log(archiveName);
}

function packNpmPackage(name, file, manifestFields) {
  const license = "MIT OR Apache-2.0";
  const manifest = { name, version, description: DESCRIPTION, license, ...manifestFields };
  withStagingDirectory(name, file, (cwd) => {
    writeFileSync(join(cwd, "package.json"), JSON.stringify(manifest, null, 2));
    execSync("npm pack --loglevel warn --pack-destination ..", { cwd, stdio: "inherit" });
  });
}

rmSync(outputDirectory, { recursive: true, force: true });
mkdirSync(outputDirectory);

packTarball();
packNpmPackage(`${PACKAGE_NAME}-${currentPlatform}`, binaryPath, {
  os: [process.platform],
  cpu: [process.arch],
});
const platformPackages = PLATFORMS.map((platform) => [`${PACKAGE_NAME}-${platform}`, version]);
packNpmPackage(PACKAGE_NAME, join(import.meta.dirname, "launcher.cjs"), {
  bin: { [PACKAGE_NAME]: "launcher.cjs" },
  engines: { node: ">=26" },
  optionalDependencies: Object.fromEntries(platformPackages),
});
