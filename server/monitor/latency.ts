import type { Metric } from "prom-client";

const BOUNDS = [0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, Infinity];

type Size = "small" | "bulk";

interface Series {
  sum: number;
  readonly counts: number[];
}

/** A histogram by method and size. prom-client's own takes 4% of a call over HTTP to find its series. */
export class LatencyHistogram {
  /** All that a registry asks of a metric. */
  readonly metric: Metric;
  readonly #series: Record<Size, Map<string, Series>> = { small: new Map(), bulk: new Map() };

  constructor(name: string, help: string) {
    const get = () => ({ name, help, type: "histogram", values: [...this.#samples(name)] });
    this.metric = { name, get } as unknown as Metric;
  }

  observe(method: string, size: Size, seconds: number): void {
    let series = this.#series[size].get(method);
    if (!series) this.#series[size].set(method, (series = { sum: 0, counts: BOUNDS.map(() => 0) }));
    const at = BOUNDS.findIndex((bound) => seconds <= bound);
    series.sum += seconds;
    series.counts[at] = (series.counts[at] ?? 0) + 1;
  }

  *#samples(name: string): Generator<{ metricName: string; labels: object; value: number }> {
    for (const [size, byMethod] of Object.entries(this.#series)) {
      for (const [method, { sum, counts }] of byMethod) {
        let total = 0;
        for (const [at, bound] of BOUNDS.entries()) {
          total += counts[at] ?? 0;
          const le = bound === Infinity ? "+Inf" : bound;
          yield { metricName: `${name}_bucket`, labels: { le, method, size }, value: total };
        }
        yield { metricName: `${name}_sum`, labels: { method, size }, value: sum };
        yield { metricName: `${name}_count`, labels: { method, size }, value: total };
      }
    }
  }
}
