// package.json holds it at 1.5.1: loading 1.6.0 crashes Node 20.
declare module "fs-native-extensions" {
  /** Takes an exclusive lock that the kernel holds until the descriptor is closed. */
  export function tryLock(fd: number): boolean;
}
