// What build.sh makes, and how to run it.
import { join } from "node:path";
import { ROOT } from "../support/programs.js";

export const at = (path) => join(ROOT, path);
export const built = (name) => at(`node_modules/.cache/ticketd-sdk/${name}`);
export const inVenv = (program) => at(`node_modules/.cache/ticketd-python/bin/${program}`);

export const typescript = (path) => [process.execPath, "--import", "tsx", at(path)];
export const python = (path) => [inVenv("python"), at(path)];
/** Flags for a JVM that ends before the optimizing compiler has paid for itself. */
export const BRIEF_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"];
export const java = (main, flags = []) => [
  "java",
  ...flags,
  "-cp",
  `${built("classes")}:${built("lib")}/*`,
  main,
];

/** Nothing else is passed on: a plain gRPC channel would go to the host in a variable like https_proxy. */
export const BARE_ENV = { PATH: process.env.PATH, PYTHONDONTWRITEBYTECODE: "1" };
