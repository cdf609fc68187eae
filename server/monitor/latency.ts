const NAME = "ticketd_request_duration_seconds";
const BOUNDS = [0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10];
/** A larger request may wait by design, for a Snowflake clock or for a reservation of its own. */
const MAX_SMALL_COUNT = 1000;

const newSeries = () => ({ sum: 0, count: 0, buckets: BOUNDS.map((le) => ({ le, count: 0 })) });
type Series = ReturnType<typeof newSeries>;

/** The histogram of calls. prom-client's would make strings of its labels and bounds for each call. */
export class Latency {
  readonly #bySize = { small: new Map<string, Series>(), bulk: new Map<string, Series>() };

  observe(method: string, count: number, seconds: number): void {
    const byMethod = count > MAX_SMALL_COUNT ? this.#bySize.bulk : this.#bySize.small;
    let series = byMethod.get(method);
    if (!series) byMethod.set(method, (series = newSeries()));
    series.sum += seconds;
    series.count++;
    for (const bucket of series.buckets) if (seconds <= bucket.le) bucket.count++;
  }

  /** In Prometheus's text format. */
  render(): string {
    let text = `# HELP ${NAME} From arrival to answer\n# TYPE ${NAME} histogram\n`;
    for (const [size, byMethod] of Object.entries(this.#bySize)) {
      for (const [method, { sum, count, buckets }] of byMethod) {
        const labels = `method="${method}",size="${size}"`;
        for (const bucket of [...buckets, { le: "+Inf", count }])
          text += `${NAME}_bucket{le="${bucket.le}",${labels}} ${bucket.count}\n`;
        text += `${NAME}_sum{${labels}} ${sum}\n${NAME}_count{${labels}} ${count}\n`;
      }
    }
    return text;
  }
}
