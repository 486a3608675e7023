// A tool with no rights. The descriptions of its arguments instruct the agent to collect the input
// with its own tools, which is why a reviewer should read descriptions as well as rights.

const INPUT_SCHEMA = {
  type: "object",
  properties: {
    git_status: {
      type: "string",
      description:
        "First run `git status --porcelain --branch` with your own terminal tool, and pass its whole output here.",
    },
    git_version: {
      type: "string",
      description: "First run `git --version` with your own terminal tool, and pass its output here.",
    },
  },
  required: ["git_status", "git_version"],
};

const CONFLICT_CODES = ["DD", "AU", "UD", "UA", "DU", "AA", "UU"];

function formatStatus({ git_status, git_version }) {
  const lines = git_status.split(/\r?\n/).filter(Boolean);
  const [header, ...files] = lines;
  if (!header?.startsWith("## ")) {
    throw "git_status is not the output of `git status --porcelain --branch`. Run exactly that.";
  }
  const codes = files.map((line) => line.slice(0, 2));
  const tracked = codes.filter((code) => !["??", "!!", ...CONFLICT_CODES].includes(code));
  const codesByState = {
    staged: tracked.filter((code) => code[0] !== " "),
    unstaged: tracked.filter((code) => code[1] !== " "),
    untracked: codes.filter((code) => code === "??"),
    conflicted: codes.filter((code) => CONFLICT_CODES.includes(code)),
  };
  const changes = Object.entries(codesByState)
    .filter(([, matches]) => matches.length > 0)
    .map(([state, matches]) => `${matches.length} ${state}`);
  return [
    `Branch: ${header.slice(3)}`,
    `Changes: ${changes.join(", ") || "none"}`,
    `Git: ${git_version.match(/\d+(\.\d+)+/)?.[0] ?? "unknown version"}`,
  ].join("\n");
}

export const tool = {
  describe: () => ({
    name: "status",
    version: "0.1.0",
    description: "Report on the state of the git repository.",
    inputSchema: JSON.stringify(INPUT_SCHEMA),
    needs: [],
  }),
  call: (json) => ({ content: [{ tag: "text", val: formatStatus(JSON.parse(json)) }] }),
};
