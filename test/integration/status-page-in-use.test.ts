// The status page as people use it: on a phone, by keyboard, and while they copy from it.
import { chromium } from "playwright-core";
import { beforeAll, describe, expect, test } from "vitest";
import { connect, Fleet } from "../support/fleet.js";
import { Postgres } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { defer, until } from "../support/resources.js";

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

  async function start(sequences) {
    await postgres.start();
    const fleet = new Fleet();
    await fleet.setUrls([await postgres.createDatabase()]);
    await fleet.command("init");
    const server = await fleet.addServer();
    const client = connect(server);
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
    expect(await state()).toEqual(["Metrics", "ticketd sequence update coupons --max N"]);
    expect(await page.evaluate("scrollY")).toBe(300);

    const { clusterId } = await client.admin.getStatus();
    await page.getByText(clusterId).evaluate((id) => getSelection().selectAllChildren(id));
    await postgres.stop("immediate");
    await page.locator("header.bad").getByText("Living off reserves").waitFor();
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

    // It has not been asked for the exhausted sequence since.
    await server.restart();
    await says("Ready, with no sequence in use");
    await expect(client.next("missing")).rejects.toThrow();
    expect(await text()).toContain("1 failed call since this server started");
    expect(await text()).not.toMatch(/all is well|Nobody/);
  });
});
