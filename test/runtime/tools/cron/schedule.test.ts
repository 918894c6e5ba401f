import { expect, test } from "vitest";
import { formatTime, nextDue, readTiming, type When } from "../../../../runtime/tools/cron/schedule.ts";

const now = Date.parse("2030-03-29T12:00Z");

async function times(when: When, from = now, count = 3) {
  const timing = await readTiming(when, "Europe/Warsaw", from);
  const found: string[] = [];
  for (let dueAt: number | undefined = timing.dueAt; dueAt && found.length < count; ) {
    found.push(new Date(dueAt).toISOString().slice(5, 16));
    dueAt = await nextDue({ ...timing, dueAt }, dueAt);
  }
  return found;
}

test.each<[When, string[]]>([
  [{ in: "1h 30m" }, ["03-29T13:30"]],
  [{ at: "2030-07-01T09:00" }, ["07-01T07:00"]],
  [{ at: "2030-12-01 09:00:00" }, ["12-01T08:00"]],
  [{ at: "2030-07-01T09:00-04:00" }, ["07-01T13:00"]],
  [{ at: "2030-07-01T09:00:00.000Z", cron: "" }, ["07-01T09:00"]],
  [{ every: "1d" }, ["03-30T12:00", "03-31T12:00", "04-01T12:00"]],
  [{ cron: "0 9 * * *" }, ["03-30T08:00", "03-31T07:00", "04-01T07:00"]],
  [{ cron: "30 2 * * *" }, ["03-30T01:30", "03-31T01:00", "04-01T00:30"]],
  [{ cron: "@daily" }, ["03-29T23:00", "03-30T23:00", "03-31T22:00"]],
])("%j", async (when, expected) => expect(await times(when)).toEqual(expected));

test("a time that autumn repeats comes once", async () => {
  expect(await times({ cron: "30 2,14 * * *" }, Date.parse("2030-10-26T20:00Z"), 2)).toEqual([
    "10-27T00:30",
    "10-27T13:30",
  ]);
});

test.each<[When, string]>([
  [{}, "exactly one"],
  [{ in: "1m", every: "1h" }, "exactly one"],
  [{ in: "soon" }, "not a duration"],
  [{ in: "999999999999d" }, "100 years"],
  [{ every: "59s" }, "shortest interval"],
  [{ at: "2020-01-01T00:00" }, "It is now Fri 2030-03-29 13:00:00 Europe/Warsaw"],
  [{ at: "2031-02-30T09:00Z" }, "not a time"],
  [{ at: "tomorrow" }, "not a time"],
  [{ cron: "* * * * * *" }, "five fields"],
  [{ cron: "61 * * * *" }, "not a cron expression"],
  [{ cron: "0 0 31 2 *" }, "never comes"],
])("%j is refused", (when, message) => expect(times(when)).rejects.toThrow(message));

test("zones are checked, and shown", async () => {
  await expect(readTiming({ in: "1m" }, "Mars/Base", now)).rejects.toThrow('Unknown time zone "Mars/Base"');
  expect(formatTime(now, "Pacific/Auckland")).toBe("Sat 2030-03-30 01:00:00 Pacific/Auckland");
});
