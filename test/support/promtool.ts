// Prometheus's own engine, on the shipped alert rules and on made-up or scraped series.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { programs, ROOT } from "./programs.js";
import { run, tempDirectory } from "./resources.js";

const RULES_FILE = join(ROOT, "docs/alerts.yml");

export const RULES = parse(readFileSync(RULES_FILE, "utf8")).groups.flatMap(({ rules }) => rules);

export const PASSED = { code: 0, complaints: "" };

/**
 * Each case is `{ name, series, checks, summaries }`, with a sample and an evaluation every minute.
 * A summary is `[alert, minute, labels, text]`.
 */
export async function testRules(cases) {
  const tests = cases.map(({ name, series, checks = [], summaries = [] }) => ({
    name,
    interval: "1m",
    input_series: Object.entries(series).map(([series, values]) => ({ series, values })),
    promql_expr_test: checks,
    alert_rule_test: summaries.map(([alertname, minute, exp_labels, summary]) => ({
      alertname,
      eval_time: `${minute}m`,
      exp_alerts: [{ exp_labels, exp_annotations: { summary } }],
    })),
  }));
  const file = join(tempDirectory(), "tests.json");
  writeFileSync(file, JSON.stringify({ rule_files: [RULES_FILE], tests }));
  const { code, stdout, stderr } = await run(programs.promtool, ["test", "rules", file]);
  return { code, complaints: code === 0 ? "" : stdout + stderr };
}

/** Checks that these alerts fire, and no other. Each is its name, or `name/sequence`. */
export function firing(minute, alerts, why = "") {
  return {
    // promtool shows the expression of a check that fails, but not the name of its case.
    expr: `group by (alertname, sequence) (ALERTS{alertstate="firing"}) # ${why}`,
    eval_time: `${minute}m`,
    exp_samples: alerts.map((alert) => {
      const [name, sequence] = alert.split("/");
      const labels = `alertname="Ticketd${name}"${sequence ? `, sequence="${sequence}"` : ""}`;
      return { labels: `{${labels}}`, value: 1 };
    }),
  };
}

export function hasData(minute, query) {
  return { expr: `group(${query})`, eval_time: `${minute}m`, exp_samples: [{ value: 1 }] };
}

/** A server's metrics, as a map from series to value. */
export async function scrape({ httpAddress }) {
  const text = await (await fetch(`http://${httpAddress}/metrics`)).text();
  const samples = [...text.matchAll(/^((?:ticketd|process)_.*) (\S+)$/gm)];
  return new Map(samples.map(([, series, value]) => [series, Number(value)]));
}

/** Half an hour in which the gauges stay as in `after`, and each minute adds what was counted between. */
export function prolonged(before, after, instance) {
  return Object.fromEntries(
    [...after].map(([series, value]) => {
      const [, name, labels = ""] = /^(\w+)(?:\{(.*)\})?$/.exec(series);
      const counts = /_(total|bucket|count|sum)$/.test(name);
      const step = counts ? value - (before.get(series) ?? 0) : 0;
      return [`${name}{instance="${instance}",${labels}}`, `${value}+${step}x30`];
    }),
  );
}
