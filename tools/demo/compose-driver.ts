// The cluster under Docker Compose. It is left running, and whole, however the demo ends.
import { ROOT } from "../../test/support/programs.js";
import { defer, mustRun } from "../../test/support/resources.js";
import { portsOf } from "./compose-file.js";

const compose = (...args) => mustRun("docker", ["compose", ...args], { cwd: ROOT });

export async function startCompose() {
  await compose("up", "--build", "--detach").catch((cause) => {
    throw new Error(
      `--compose needs a Docker engine; leave it out to use local processes. ${cause.message}`,
    );
  });
  const mends = new Map();
  const mend = async (name) => {
    const command = mends.get(name);
    mends.delete(name);
    await compose(...command, name);
  };
  defer(() => Promise.all([...mends.keys()].map(mend)));
  const fault = (command, undo) => (name) => {
    mends.set(name, undo);
    return compose(command, name);
  };
  return {
    addressOf: (name) => `127.0.0.1:${portsOf(name)[0].published}`,
    kill: fault("kill", ["up", "--detach", "--no-deps", "--no-recreate"]),
    freeze: fault("pause", ["unpause"]),
    mend,
    farewell: "The cluster is still up. `docker compose down --volumes` removes it.",
  };
}
