import { readFileSync } from "node:fs";
import { join } from "node:path";
import { mustRun, tempDirectory } from "./resources.js";

/** A self-signed certificate, by default for loopback, which is so its own authority. */
export async function selfSigned(name, hosts = "DNS:localhost,IP:127.0.0.1") {
  const directory = tempDirectory();
  const [certFile, keyFile] = ["cert.pem", "key.pem"].map((file) => join(directory, file));
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split(" ");
  const names = ["-subj", `/CN=${name}`, "-addext", `subjectAltName=${hosts}`];
  await mustRun("openssl", [...request, ...names, "-out", certFile, "-keyout", keyFile]);
  return { certFile, keyFile, cert: readFileSync(certFile), key: readFileSync(keyFile) };
}
