// Each alert on made-up series. monitoring.test.ts runs them on a live server's.
import { expect, test } from "vitest";
import { Code, REASON_CODES } from "../../client/common/reasons.js";
import { programs } from "../support/programs.js";
import { firing, PASSED, RULES, testRules } from "../support/promtool.js";

const always = (value) => `${value}+0x30`;
const perMinute = (count) => `0+${count}x30`;
const DAY = 86_400;

const node = (metric, name = "x") => `ticketd_${metric}{instance="a", node="${name}"}`;
const sequence = (metric) => `ticketd_${metric}{instance="a", sequence="s"}`;
const server = (metric) => `ticketd_${metric}{instance="a"}`;
const errors = (reason) => `ticketd_errors_total{instance="a", reason="${reason}"}`;
const CERTIFICATE = 'ticketd_tls_certificate_expiry_timestamp_seconds{instance="a"}';
const CLOSED = sequence("workers_closed_until_timestamp_seconds");
const BLOCKED = sequence("sequence_blocked");
const RANGE = sequence("range_left_ratio");
const PERIOD_END = sequence("period_end_timestamp_seconds");
/** For the cases that last five hours. */
const READY = { [server("ready")]: "1+0x300", 'ticketd_ready{instance="b"}': "1+0x300" };
/** A range that is whole at first, and lasts so many days. */
const lasting = (days) => ({ ...READY, [RANGE]: `1-${(1 / (days * 1440)).toFixed(12)}x300` });
const IDLE = { [sequence("ids_issued_total")]: always(5) };

/** Requests a minute: those within 100 ms, and those that take up to a second. */
function requests(labels, quick, slow, { instance = "a", size = "small" } = {}) {
  const bucket = (le) =>
    `ticketd_request_duration_seconds_bucket{instance="${instance}", size="${size}", ${labels}, le="${le}"}`;
  const all = perMinute(quick + slow);
  return { [bucket(0.1)]: perMinute(quick), [bucket(1)]: all, [bucket("+Inf")]: all };
}

/** Every figure just on the good side of its alert. */
const WELL = {
  'ticketd_ready{instance="a"}': always(1),
  'ticketd_ready{instance="b"}': always(1),
  [node("node_up")]: always(1),
  [node("node_up", "y")]: always(1),
  [node("node_fenced")]: always(0),
  [node("node_slow")]: always(0),
  [node("node_unconfirmed")]: "1 0+0x30",
  [server("nodes_in_conflict")]: always(0),
  [server("new_names_held")]: always(0),
  [node("clock_skew_seconds")]: always(-2.4),
  [BLOCKED]: always(0),
  [sequence("ids_issued_total")]: perMinute(100),
  [sequence("ceiling_left_ratio")]: always(0.26),
  [sequence("range_left_ratio")]: always(0.11),
  [sequence("free_worker_numbers")]: always(2),
  [CERTIFICATE]: always(15 * DAY),
  ...requests('method="Next"', 995, 5),
};

const NO_NODE = { [node("node_up")]: always(0), [node("node_up", "y")]: always(0) };

/** A caller's own mistake, a server's routine, or nothing that a server raises. */
const isRoutine = (reason) =>
  [Code.INVALID_ARGUMENT, Code.UNAUTHENTICATED, Code.PERMISSION_DENIED].includes(
    REASON_CODES[reason],
  ) ||
  [
    ...["UNKNOWN_SEQUENCE", "DEFINITION_DIFFERS", "WRONG_STRATEGY", "SEQUENCE_RETIRED"],
    ...["KEY_REUSED", "UNKNOWN_NUMBER", "QUOTA_EXCEEDED", "CREATION_HELD"],
    ...["NODE_REQUIRED", "DRAINING", "STREAM_EXPIRED", "NO_SERVER", "TIMEOUT", "ABORTED", "CLOSED"],
  ].includes(reason);

/** Each is [what happens, the series that differ from WELL, the alerts that fire by minute]. */
const CASES = [
  ["all is well", {}, { 1: [], 20: [] }],
  [
    "a server is unready",
    { 'ticketd_ready{instance="b"}': always(0) },
    { 1: [], 2: ["FewServersReady"] },
  ],
  [
    "every server is gone",
    { 'ticketd_ready{instance="a"}': "1 stale", 'ticketd_ready{instance="b"}': "1 stale" },
    { 3: ["FewServersReady"] },
  ],
  ["one node is down", { [node("node_up")]: always(0) }, { 4: [], 5: ["NodeDown"] }],
  ["no node is up", { ...NO_NODE, [BLOCKED]: always(1) }, { 0: [], 4: ["NoNode"] }],
  ["a node is fenced", { [node("node_fenced")]: always(1) }, { 1: ["NodeFenced"] }],
  ["a watcher recovers it", { [node("node_fenced")]: "1 0+0x30" }, { 0: [], 1: [] }],
  [
    "a node is mostly slow",
    { [node("node_slow")]: "1 1 1 0 1 1 1 0 1" },
    { 4: [], 8: ["NodeSlow"] },
  ],
  ["a node is slow once", { [node("node_slow")]: "0 0 1 0+0x30" }, { 2: [], 7: [] }],
  ["a clock is off", { [node("clock_skew_seconds")]: always(-2.6) }, { 1: [], 2: ["ClockSkew"] }],
  ["a sequence is blocked", { [BLOCKED]: always(1) }, { 0: [], 1: ["SequenceBlocked/s"] }],
  [
    "worker numbers are closed for five minutes",
    { [BLOCKED]: "1+0x4 0+0x30", [CLOSED]: "300+0x4 stale" },
    { 0: ["WorkersClosed/s"], 4: ["WorkersClosed/s"], 5: [] },
  ],
  [
    "a ceiling is near",
    { [sequence("ceiling_left_ratio")]: always(0.2) },
    { 4: [], 7: ["CeilingLow/s"] },
  ],
  [
    "an idle ceiling is near",
    { ...IDLE, [sequence("ceiling_left_ratio")]: always(0.2) },
    { 20: [] },
  ],
  ["a range is low", { [sequence("range_left_ratio")]: always(0.09) }, { 0: ["RangeLow/s"] }],
  ["a range lasts two months", lasting(60), { 290: [] }],
  ["a range lasts three weeks", lasting(21), { 230: [], 250: ["RangeEnding/s"] }],
  ["a range lasts half a day", lasting(0.5), { 10: [], 14: ["RangeEndingToday/s"] }],
  [
    "an advance takes half of a range at once",
    { ...READY, [RANGE]: "1+0x4 0.5+0x300" },
    { 14: [], 18: [], 250: [] },
  ],
  ["a day's numbers outlast it", { ...lasting(0.5), [PERIOD_END]: always(0.4 * DAY) }, { 20: [] }],
  [
    "a day's numbers end before it does",
    { ...lasting(0.5), [PERIOD_END]: always(0.6 * DAY) },
    { 20: ["RangeEndingToday/s"] },
  ],
  [
    "a node stays unconfirmed",
    { [node("node_unconfirmed")]: always(1) },
    { 4: [], 5: ["NodeUnconfirmed"] },
  ],
  ["twins are met", { [server("nodes_in_conflict")]: always(1) }, { 0: ["NodesInConflict"] }],
  ["names are held", { [server("new_names_held")]: always(1) }, { 14: [], 15: ["NewNamesHeld"] }],
  [
    "few worker numbers are free",
    { [sequence("free_worker_numbers")]: always(1) },
    { 9: [], 12: ["FewWorkerNumbers/s"] },
  ],
  [
    "few are free while idle",
    { ...IDLE, [sequence("free_worker_numbers")]: always(1) },
    { 20: [] },
  ],
  ...["Next", "NextBatch", "StreamBlocks", "NextBlocks", "Assign"].map((method) => [
    `${method} is slow on one server of two`,
    {
      ...requests(`method="${method}"`, 900, 100),
      ...requests(`method="${method}"`, 1e6, 0, { instance: "b" }),
    },
    { 9: [], 12: ["Slow"] },
  ]),
  ["bulk requests wait", requests('method="StreamBlocks"', 0, 1000, { size: "bulk" }), { 20: [] }],
  ["admin calls are slow", requests('method="CreateSequence"', 0, 1000), { 20: [] }],
  [
    "the certificate ends soon",
    { [CERTIFICATE]: always(14 * DAY + 90) },
    { 1: [], 2: ["CertificateExpiring"] },
  ],
  ["the certificate has ended", { [CERTIFICATE]: always(1) }, { 2: ["CertificateExpiring"] }],
  ["calls stop failing", { [errors("NO_NODE")]: "0 5+0x30" }, { 3: ["CallsFailing"], 8: [] }],
  ...Object.keys(REASON_CODES).map((reason) => [
    `calls fail with ${reason}`,
    { [errors(reason)]: perMinute(1) },
    { 3: isRoutine(reason) ? [] : ["CallsFailing"] },
  ]),
];

test("every alert fires in some case", () => {
  const fired = CASES.flatMap(([, , byMinute]) => Object.values(byMinute).flat());
  expect(new Set(fired.map((alert) => `Ticketd${alert.split("/")[0]}`))).toEqual(
    new Set(RULES.map(({ alert }) => alert)),
  );
});

test.skipIf(!programs.promtool)("each alert fires when it should, and no other does", async () => {
  const cases = CASES.map(([name, series, byMinute]) => ({
    name,
    series: { ...WELL, ...series },
    checks: Object.entries(byMinute).map(([minute, alerts]) => firing(minute, alerts, name)),
  }));
  expect(await testRules(cases)).toEqual(PASSED);
});

test.skipIf(!programs.promtool)(
  "a summary gives the time, and names a node with no URL",
  async () => {
    const series = {
      [CLOSED]: always(Date.UTC(2030, 0, 2, 3, 4) / 1000),
      [node("node_up", "")]: always(0),
      [RANGE]: "1-0.0078125x30",
    };
    const summaries = [
      [
        "TicketdWorkersClosed",
        0,
        { severity: "page", sequence: "s" },
        "Every worker number of s within a server's reach is closed until 2030-01-02 03:04:00 +0000 UTC.",
      ],
      [
        "TicketdRangeEndingToday",
        28,
        { severity: "page", sequence: "s" },
        "At its present rate, s runs out in 1h 40m 0s. ticketd_caller_ids_total says who draws from it.",
      ],
      [
        "TicketdNodeDown",
        5,
        { severity: "ticket" },
        "A node that a server has no URL for cannot give IDs. Run `ticketd check`.",
      ],
    ];
    expect(await testRules([{ name: "summaries", series, summaries }])).toEqual(PASSED);
  },
);
