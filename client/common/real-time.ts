// The client waits for real servers, so it keeps real time while a test fakes the globals. A timer
// that was set on a fake clock would never fire once the test is over.
export { performance } from "node:perf_hooks";
export { clearInterval, clearTimeout, setImmediate, setInterval, setTimeout } from "node:timers";

export const nextTick = process.nextTick.bind(process);

const RealDate = Date;

export const wallMs = () => RealDate.now();
