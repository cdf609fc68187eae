/**
 * Every release that this checkout must stay compatible with. To add one, give it a row, and
 * write `programs/VERSION.ts` against it. Never change the program of a release afterwards.
 */
export const RELEASES = [
  { version: "0.1.0", schema: 1, commit: "f62afb558a0854dca8ef111f2fac93a84fd044e0" },
];
