import assert from "node:assert/strict";
import { test } from "node:test";
import { classicHeat, nativeHeat } from "../src/explore/heat";
import { formatNumber, formatTicks } from "../src/lib/format";
import { isNrql, quoteName, withoutTime } from "../src/lib/nrql";
import { oneOf, selector } from "../src/lib/promql";
import { toCsv } from "../src/lib/table";
import { parseRange, stepsOver } from "../src/lib/time";
import { describeBound } from "../src/tablets/bounds";

test("names and values cannot change the meaning of a query", () => {
  assert.equal(selector("a.b", oneOf("c d", ['x"}', "y|.*"])), String.raw`{"a.b", "c d"=~"x\"\\}|y\\|\\.\\*"}`);
  assert.equal(selector("NaN"), '{"NaN"}');
  assert.deepEqual(["a.b", "limit", "a) FROM", "a`b"].map(quoteName), ["a.b", "`limit`", "`a) FROM`", undefined]);
});

test("CSV disarms formulas, in headings too, and keeps numbers", () => {
  const rows = [
    ["-1e-7", "+Inf", -2, null],
    ["-1+1", " @x", "a;=b", "\t1"],
  ];
  assert.equal(toCsv({ columns: ["=a"], rows }), `'=a\r\n-1e-7,+Inf,-2,\r\n'-1+1,' @x,"a;=b","'\t1"\r\n`);
});

test("a query's language is told from its start", () => {
  for (const query of ["select count(*) from Metric", "/* a */ FROM Metric SELECT *", "SELECT * FROM Metric"]) {
    assert.ok(isNrql(query), query);
  }
  for (const query of ["select", "select * 2", 'from{a="b"}', "select or from", "selected"])
    assert.ok(!isNrql(query), query);
});

test("only the clauses of time leave a query", () => {
  const query = "-- since\nSELECT `until` FROM Metric since 1 day ago WHERE a = 'it''s since' UNTIL '2024-01-01'";
  assert.equal(withoutTime(query), "-- since\nSELECT `until` FROM Metric WHERE a = 'it''s since'");
});

test("a faulty range in a URL becomes the default", () => {
  for (const text of ["", "0h", "5x", "9-3", "1-1e99", "1.5-2"]) assert.equal(parseRange(text), "1h", text);
  assert.deepEqual(stepsOver({ from: 500, to: 61_000 }, 10), { from: 1000, to: 61_000, step: 10_000 });
});

test("numbers are short, unless that would make an axis repeat itself", () => {
  const numbers = [0, -0.00001, 0.12345, 1234, 12_345, -2e9, 1e20, Infinity];
  assert.deepEqual(numbers.map(formatNumber), ["0", "-1e-5", "0.1235", "1,234", "12.35k", "-2G", "1e+20", "Inf"]);
  assert.deepEqual(formatTicks([1e6, 1e6 + 10], formatNumber), ["1M", "1.00001M"]);
});

test("heat maps add up series whose buckets differ", () => {
  const frame = { span: { from: 0, to: 1 }, times: [1] };
  const lines = [1, 4, 2, 2].map((value) => ({ name: "", values: [value] }));
  const classic = classicHeat({ ...frame, lines }, [1, Infinity, 1, Infinity]);
  assert.deepEqual(
    classic.rows.map(({ name, values }) => [name, ...values]),
    [
      ["up to 1", 3],
      ["1 to Inf", 3],
    ],
  );

  const bucket = (lower: string, upper: string, count: string) => [
    { count, sum: "0", buckets: [[0, lower, upper, count] as [number, string, string, string]] },
  ];
  const native = nativeHeat(frame, [bucket("0", "0", "7"), bucket("1", "4", "6"), bucket("2", "4", "1")]);
  assert.deepEqual(
    native.rows.map(({ upper, values }) => [upper, ...values]),
    [
      [0, 7],
      [1, 0],
      [2, 3],
      [4, 4],
    ],
  );
});

test("a tablet's bound is decoded as far as the server shows it", () => {
  const bound = { bucket: 0, day: "2024-05-15", tenant: "acme", metric: "up", promoted: { job: "api" }, hex: "00" };
  assert.equal(describeBound(bound), "bucket 0 / 2024-05-15 / acme / up / job=api");
  assert.equal(describeBound({ bucket: 3, hidden: true }), "bucket 3 / (hidden)");
  assert.equal(describeBound({ hex: "6100ff" }), String.raw`a\x00\xff`);
});
