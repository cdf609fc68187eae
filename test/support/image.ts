// What the Dockerfile says of the Node that runs a server.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./programs.js";

const dockerfile = readFileSync(join(ROOT, "Dockerfile"), "utf8");

export const IMAGE_NODE = /^FROM node:(\d+)/m.exec(dockerfile)[1];

export const IMAGE_ENV = { NODE_OPTIONS: /^ENV NODE_OPTIONS="?(.*?)"?$/m.exec(dockerfile)[1] };
