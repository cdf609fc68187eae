// The client waits for real servers, so it keeps real time while a test fakes the globals. A timer
// that was set on a fake clock would never fire once the test is over.
import timers from "node:timers";

export { performance } from "node:perf_hooks";

// Taken now: Sinon replaces the module's own functions too, and CommonJS would see that.
export const { clearInterval, clearTimeout, setImmediate, setInterval, setTimeout } = timers;

export const nextTick = process.nextTick.bind(process);

const RealDate = Date;

export const wallMs = () => RealDate.now();
