// The status page as people use it: on a phone, by keyboard, and while they copy from it.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { beforeAll, describe, expect, test } from "vitest";
import { connect, Fleet, PATIENT } from "../support/fleet.js";
import { stubsOf } from "../support/in-process.js";
import { Postgres } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { defer, tempDirectory, until } from "../support/resources.js";

const PHONE = { width: 390, height: 600 };
const LONG_NAME = "a".repeat(64);

/** Runs in the page: the text that lies beyond the screen's sides, or in a box that scrolls. */
function cutOff() {
  return [...document.querySelectorAll("h1, p, td, code, input")]
    .filter((part) => {
      const { left, right } = part.getBoundingClientRect();
      return left < 0 || right > innerWidth || part.scrollWidth > part.clientWidth + 1;
    })
    .map((part) => part.textContent);
}

describe.skipIf(!programs.postgres || !programs.chromium)("the status page in use", () => {
  let [postgres, browser] = [];
  beforeAll(async () => {
    [postgres, browser] = await Promise.all([
      Postgres.create(),
      chromium.launch({ executablePath: programs.chromium, args: ["--disable-gpu"] }),
    ]);
    defer(() => browser.close());
  });

  async function start(sequences, flags) {
    await postgres.start();
    const fleet = new Fleet();
    await fleet.setUrls([await postgres.createDatabase()]);
    await fleet.command("init");
    const server = await fleet.addServer(flags);
    const client = connect(server, PATIENT);
    for (const sequence of sequences) await client.admin.createSequence(sequence);
    const page = await browser.newPage({ viewport: PHONE });
    defer(() => page.close());
    page.setDefaultTimeout(20_000);
    const says = (text) => page.getByText(text).first().waitFor();
    return { server, client, page, says, open: () => page.goto(`http://${server.httpAddress}/`) };
  }

  test("at 390 px all can be read, and news moves neither selection, focus nor scroll", async () => {
    const names = [LONG_NAME, "b", "c", "d", "e"];
    const { server, client, page, says, open } = await start([
      ...names.map((name) => ({ name, autoIncrement: {} })),
      { name: "coupons", ordered: { max: 100n } },
    ]);
    await Promise.all(names.map((name) => client.next(name)));
    await client.nextBatch("coupons", 95);
    await open();
    expect(await page.evaluate(cutOff)).toEqual([]);

    await page.keyboard.press("Tab");
    await page.keyboard.type("coup");
    await until(async () => !(await page.locator("#sequences").innerText()).includes(LONG_NAME));
    await page.keyboard.press("Escape");
    await says(LONG_NAME);
    await page.keyboard.press("Tab");
    const state = () =>
      page.evaluate(() => [document.activeElement.textContent, String(getSelection())]);
    expect(await state()).toEqual(["Metrics", ""]);

    // A cure is copied while the figures around it change.
    const cure = page.locator("#sequences code").first();
    await cure.evaluate((code) => getSelection().selectAllChildren(code));
    await page.evaluate("scrollTo(0, 300)");
    await client.nextBatch("coupons", 2);
    await says("3.0%");
    expect(await state()).toEqual([
      "Metrics",
      `ticketd sequence update coupons --max N --server ${server.address} --token-file FILE`,
    ]);
    expect(await page.evaluate("scrollY")).toBe(300);

    const { clusterId } = await client.admin.getStatus();
    await page.getByText(clusterId).evaluate((id) => getSelection().selectAllChildren(id));
    await postgres.stop("immediate");
    await page.locator("header.bad").getByText("Serving only the IDs that it holds").waitFor();
    expect(await state()).toEqual(["Metrics", clusterId]);
    expect(await page.evaluate(cutOff)).toEqual([]);

    await server.kill();
    await page.evaluate("scrollTo(0, 10000)");
    await says("The server does not answer");
    const banner = await page.getByRole("alert").boundingBox();
    expect([banner.y, await page.evaluate("scrollY > 300")]).toEqual([0, true]);
    const faint = (all) => all.filter((part) => getComputedStyle(part).opacity < 1).length;
    expect(await page.$$eval("body *", faint)).toBe(0);
  });

  test("it says only what the server knows", async () => {
    const { server, client, page, says, open } = await start([
      { name: "orders", autoIncrement: {} },
      { name: "spent", ordered: { max: 1n } },
    ]);
    const text = async (query = "") => {
      await page.goto(`http://${server.httpAddress}/${query}`);
      return page.locator("body").innerText();
    };
    await Promise.all([client.next("spent"), client.nextBatch("orders", 5000)]);
    await client.admin.updateSequence("orders", { retired: true });
    expect(await text("?find=ord")).toMatch(/orders\s+retired/);
    await open();
    await until(async () =>
      /^spent\s.*\s0\s/s.test(await page.locator("#sequences tbody").innerText()),
    );
    await client.admin.updateSequence("orders", { retired: false });
    const row = page.locator("#sequences tr", { hasText: "auto-increment" });
    expect(await row.locator("td").nth(2).innerText()).toBe("0");

    await client.admin.createSequence({ name: "order-lines", gapless: {} });
    await client.admin.updateSequence("orders", { retired: true });
    await server.restart();
    await says("1 sequence cannot get further IDs");
    expect(await text()).not.toMatch(/orders|order-lines/);
    expect(await text("?find=ord")).toMatch(/order-lines\s+gapless.*orders\s+retired/s);
    expect(await text("?find=missing")).toContain("There is no sequence with “missing”");
  });

  test("a selection stays with its row as that moves down and up, and all fits at any width", async () => {
    const big = { name: LONG_NAME, ordered: { start: 2n ** 62n } };
    const small = (name) => ({ name, ordered: { max: 100n } });
    const { client, page, says, open } = await start([big, small("upper"), small("zed")]);
    await Promise.all([LONG_NAME, "default", "upper", "zed"].map((name) => client.next(name)));
    await open();
    const selected = () => page.evaluate("String(getSelection())");
    const select = (text) =>
      page
        .getByText(text)
        .first()
        .evaluate((part) => getSelection().selectAllChildren(part));
    const first = () => page.locator("#sequences .name").first().innerText();
    await select(LONG_NAME);
    await client.nextBatch("zed", 95);
    await says("under a tenth");
    expect([await first(), await selected()]).toEqual(["zed", LONG_NAME]);

    await select("ticketd sequence retire zed");
    await client.nextBatch("upper", 99);
    await says("has reached its maximum");
    expect([await first(), await selected()]).toEqual([
      "upper",
      expect.stringMatching(/retire zed/),
    ]);

    for (let width = 320; width <= 1120; width += 20) {
      await page.setViewportSize({ width, height: 600 });
      const beyond = await page.evaluate("document.documentElement.scrollWidth - innerWidth");
      expect([width, beyond <= 0, await page.evaluate(cutOff)]).toEqual([width, true, []]);
    }
  });

  test("it shows whose calls are refused and why, and that it is shutting down", async () => {
    const file = join(tempDirectory(), "callers.yml");
    writeFileSync(file, "search: { tokens: [s3cret-A], sequences: [default], idsPerSecond: 1 }");
    const { server, page, says, open } = await start(
      [],
      ["--callers-file", file, "--drain-delay", "1m"],
    );
    await open();
    const next = (token) => stubsOf(server, token).call("next", { sequence: "default" });
    await Promise.all(["s3cret-wrong", "s3cret-A", "s3cret-A", "s3cret-A"].map(next));
    await Promise.all([says("QUOTA_EXCEEDED"), says("TOKEN_WRONG")]);
    const shown = await page.locator("#failures").innerText();
    expect(shown).toMatch(/search\s+QUOTA_EXCEEDED\s+\d/);
    expect(shown).toMatch(/\(anonymous\)\s+TOKEN_WRONG\s+1\s.*127\.0\.0\.1/s);
    expect(await page.content()).not.toContain("s3cret");

    server.signal("SIGTERM");
    await says("Not ready: shutting down");
  });
});
