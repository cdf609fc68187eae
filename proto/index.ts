// `ticketd/stubs`: the generated messages, service definitions and grpc-js clients.
import type { UntypedServiceImplementation } from "@grpc/grpc-js";
import type { AdminServiceServer as AdminMethods } from "./gen/ticketd/v1/admin_service.js";
import type { IdServiceServer as IdMethods } from "./gen/ticketd/v1/id_service.js";

export * from "./gen/ticketd/v1/admin_service.js";
export * from "./gen/ticketd/v1/id_service.js";
export * from "./gen/ticketd/v1/number_service.js";

/** Only `Required` must be there, so that a mock still compiles when a service gains a method. */
type Implementation<Methods, Required extends keyof Methods> = UntypedServiceImplementation &
  Pick<Methods, Required> & {
    [Key in keyof Methods as string extends Key ? never : Key]?: Methods[Key];
  };

export type AdminServiceServer = Implementation<
  AdminMethods,
  "createSequence" | "getSequence" | "listSequences" | "advanceSequence" | "getStatus"
>;
export type IdServiceServer = Implementation<
  IdMethods,
  "next" | "nextBatch" | "streamBlocks" | "decode"
>;
