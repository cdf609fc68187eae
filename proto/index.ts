// `ticketd/stubs`: the generated messages, service definitions and grpc-js clients.
import type { UntypedServiceImplementation } from "@grpc/grpc-js";
import type { AdminServiceServer as Generated } from "./gen/ticketd/v1/admin_service.js";

export * from "./gen/ticketd/v1/admin_service.js";
export * from "./gen/ticketd/v1/id_service.js";

type FirstMethods =
  "createSequence" | "getSequence" | "listSequences" | "advanceSequence" | "getStatus";

/** Later methods are optional, so that a mock which was written without them still compiles. */
export type AdminServiceServer = UntypedServiceImplementation &
  Pick<Generated, FirstMethods> &
  Partial<Pick<Generated, "updateSequence">>;
