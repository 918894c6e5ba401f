// The places at which a host can be killed or frozen. A file, the trap, names the next one, and one process springs it.
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { StatementSync } from "node:sqlite";

const ROWS = {
  "a lease": /SET token/,
  "a release": /SET renewed_at = -/,
  "a message": /INSERT INTO runs/,
  "a start": /SET starts = starts/,
  "a start taken back": /SET starts = CASE/,
  "a tool's start": /SET started_tools/,
  "a reply": /INSERT INTO replies/,
  "a confirmation": /SET confirmed/,
  "an approval": /INSERT INTO approvals/,
  "an announcement": /SET announced/,
  "a decision": /SET decision/,
  "a result": /SET result/,
  "a settling": /SET settled_order/,
};
const ROLES = ["user", "assistant", "toolResult"];
const CALLBACKS = ["onBlockReply", "onResult", "onApproval", "approveToolCall", "a tool", "an approved tool"];

export const PLACES = [
  ...Object.keys(ROWS).flatMap((row) => [`in the commit of ${row}`, `after the commit of ${row}`]),
  ...ROLES.flatMap((role) => ["before", "in", "after"].map((moment) => `${moment} the append of ${role}`)),
  ...CALLBACKS.flatMap((name) => [`entering ${name}`, `leaving ${name}`]),
  "call_start",
  "call_end",
];

/** Calls `point` around every commit and append, and `onToolStart` with a start that is about to be stored. */
export function hookWrites(point, onToolStart) {
  const rows = new Set();
  for (const method of ["run", "all"]) {
    const original = StatementSync.prototype[method];
    StatementSync.prototype[method] = function (...values) {
      const sql = this.sourceSQL;
      if (sql.startsWith("BEGIN")) rows.clear();
      for (const [row, pattern] of Object.entries(ROWS)) if (pattern.test(sql)) rows.add(row);
      if (ROWS["a tool's start"].test(sql)) onToolStart(JSON.parse(values.at(-1)));
      if (sql === "COMMIT") for (const row of rows) point(`in the commit of ${row}`);
      const outcome = original.apply(this, values);
      if (sql === "COMMIT") for (const row of rows) point(`after the commit of ${row}`);
      return outcome;
    };
  }

  const { writeFileSync } = fs;
  fs.writeFileSync = (file, data, options) => {
    const role = typeof file === "number" && /"role":"(\w+)"/.exec(data)?.[1];
    if (!role) return writeFileSync(file, data, options);
    const half = Math.floor(data.length / 2);
    point(`before the append of ${role}`);
    writeFileSync(file, data.slice(0, half), options);
    point(`in the append of ${role}`);
    writeFileSync(file, data.slice(half), options);
    point(`after the append of ${role}`);
  };
  syncBuiltinESMExports();
}
