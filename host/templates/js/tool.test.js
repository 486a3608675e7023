import assert from "node:assert/strict";
import { test } from "node:test";
import { countWords } from "./tool.js";

test("counts the words on all lines", () => {
  assert.equal(countWords("one two\nthree"), 3);
});
