declare module "fs-native-extensions" {
  /** Takes an exclusive lock that the kernel holds until the descriptor is closed. */
  export function tryLock(fd: number): boolean;
}
