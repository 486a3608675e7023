// Usage: node time_fff.mjs ROOT QUERIES_JSON. Prints the seconds that each search takes in process.
import { FileFinder } from "@ff-labs/fff-node";

const TIMEOUT_MILLISECONDS = 300_000;

function unwrapResult(result) {
  if (!result.ok) throw new Error(result.error);
  return result.value;
}

const [basePath, queries] = process.argv.slice(2);
const finder = unwrapResult(FileFinder.create({ basePath }));
unwrapResult(await finder.waitForIndexReady(TIMEOUT_MILLISECONDS));
for (const { query, regex, ignore_case: smartCase } of JSON.parse(queries)) {
  const options = { mode: regex ? "regex" : "plain", smartCase, pageSize: 100_000 };
  const startTime = performance.now();
  const { items } = unwrapResult(finder.grep(query, options));
  if (items.length === 0) throw new Error(`fff found no match for ${query}`);
  console.log((performance.now() - startTime) / 1000);
}
finder.destroy();
