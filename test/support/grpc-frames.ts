/** A message as gRPC sends it: uncompressed, behind its length. */
export function framed(bytes) {
  const header = Buffer.alloc(5);
  header.writeUInt32BE(bytes.length, 1);
  return Buffer.concat([header, bytes]);
}
