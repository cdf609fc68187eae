import { PAGE_SIZE } from "../protocol/pages.js";

/** What a server has yet to level on one node. */
export class Backlog {
  /** It has been away, so it may know what the others do not. */
  unread = true;
  /** It may lack anything. */
  all = true;
  /** The sequences of which it missed a write. More than a page of them counts as all. */
  readonly names = new Set<string>();

  wasAway(): void {
    this.unread = this.all = true;
  }

  missed(name: string): void {
    if (this.names.size < PAGE_SIZE) this.names.add(name);
    else this.all = true;
  }
}
