// http-floor.ts ADDRESS: node:http, with a handler that does nothing.
import { createServer } from "node:http";

const body = `${2n ** 40n}\n`;
const headers = { "content-type": "text/plain", "content-length": body.length };
const [host, port] = process.argv[2].split(":");

createServer((_, response) => response.writeHead(200, headers).end(body)).listen(
  Number(port),
  host,
  () => console.log("listening"),
);
