/** Every release. What any of them stored must open whole. */
export const RELEASES = [
  { version: "0.1.0", schema: 1, commit: "f62afb558a0854dca8ef111f2fac93a84fd044e0" },
  { version: "0.2.0", schema: 2, commit: "53e7c682ee00b10fc0c04f2e6637fa06f6ceae6b" },
  { version: "0.3.0", schema: 3, commit: "d1149fb782afa8cecd746770e264e7fa0005346d" },
];

/**
 * The release whose programs must keep working, and whose servers serve beside this checkout's.
 * `programs/VERSION.ts` is written against it, and changes only for a break in CHANGELOG.md.
 */
export const PREVIOUS = RELEASES.at(-1);
