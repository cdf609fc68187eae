// Calls to the HTTP port, with full say over the headers, which `fetch` does not give.
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { ADMIN_TOKEN } from "./ticketd.js";

export const HAS_CURL = spawnSync("curl", ["--version"]).status === 0;

/** Resolves to `{ status, reason, headers, text, json }`. With `ca` it uses TLS. */
export async function post(address, path, options = {}) {
  const given = { token: path.includes("AdminService") ? ADMIN_TOKEN : undefined, ...options };
  const { json, body = json && JSON.stringify(json), token, headers, ...rest } = given;
  const request = (rest.ca ? https : http).request({
    ...(address.startsWith("unix:")
      ? { socketPath: address.slice("unix:".length) }
      : { host: "127.0.0.1", port: address.split(":").at(-1) }),
    path,
    method: "POST",
    agent: false,
    headers: {
      ...(body !== undefined && { "content-type": "application/json" }),
      ...(token && { authorization: `Bearer ${token}` }),
      ...headers,
    },
    ...rest,
  });
  const [response] = await once(request.end(body), "response");
  const text = Buffer.concat(await response.toArray()).toString();
  return {
    status: response.statusCode,
    reason: response.headers["ticketd-reason"],
    headers: response.headers,
    text,
    json: text && response.headers["content-type"] === "application/json" && JSON.parse(text),
  };
}

export const idsIn = ({ text }) => text.trimEnd().split("\n").map(BigInt);
