// `ticketd/stubs`: the generated messages, service definitions and grpc-js clients.
export * from "./gen/ticketd/v1/admin_service.js";
export * from "./gen/ticketd/v1/id_service.js";
