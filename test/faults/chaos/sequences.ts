export const SEQUENCES = {
  default: undefined,
  // Few worker numbers, so that they change hands all the time.
  events: {
    snowflake: {
      bits: { time: 41, datacenter: 0, worker: 5, counter: 8 },
      maxWindow: { seconds: 4n, nanos: 0 },
    },
  },
  orders: { autoIncrement: {} },
  // Little headroom, so that its ceiling is raised again and again.
  tickets: { autoIncrement: { max: 2n ** 32n } },
  invoices: { ordered: {} },
};

/** The gapless sequence, whose callers bring keys. */
export const GAPLESS = "receipts";
