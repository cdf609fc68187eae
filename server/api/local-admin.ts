import { Admin } from "../../client/admin/admin.js";
import { ADMIN_TOKEN_HOLDER } from "./caller.js";
import type { Call, Method } from "./method.js";

const CALL: Call = {
  cancelled: false,
  authorization: undefined,
  cluster: undefined,
  forwarded: false,
  bytesAnId: 0,
  peer: () => "this process",
  onEnd: () => undefined,
};

/** The admin calls of a server for the process that runs it, with no socket and no token. */
export function localAdmin(methods: readonly Method[]): Admin {
  const caller = { ...ADMIN_TOKEN_HOLDER, name: "(local)" };
  return new Admin({
    async call({ path }, request) {
      const method = methods.find((each) => each.path === path) as Method;
      return (await method.handle(request, CALL, caller)) as never;
    },
  });
}
