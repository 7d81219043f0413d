// From each of the demo's alerts to its cause, by clicking.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import { demo, launch, shows, visit } from "./support.mjs";

let browser, server;
before(async () => ([browser, server] = await Promise.all([launch(), demo()])));
after(() => Promise.all([browser.close(), server.stop()]));

const card = (page, title) => page.locator("section.card", { has: page.getByRole("heading", { name: title }) });
const firstIn = (title) => (page) => card(page, title).locator("a.primary").first();
const step = (page, name) => page.locator(`[data-step=${name}]:visible`).last();

/** Starts at the list of alerts, where the click on the alert is the first of at most three. */
function follow(name, alert, clicks, cause) {
  test(name, () =>
    visit(browser, server, async (page) => {
      assert.ok(clicks.length + 1 <= 3);
      await page.goto("/alerts");
      await page.getByRole("row").filter({ hasText: alert }).getByRole("link").click();
      for (const target of clicks) await target(page).click();
      await cause(page);
    }),
  );
}

const isAt = (page, path) => page.waitForURL((url) => url.pathname === path);

follow(
  "a double refund leads to both transactions",
  "An effect happened twice",
  [firstIn("The actions at fault")],
  async (page) => {
    const { action } = server.incident("A double refund");
    await isAt(page, `/actions/${action}`);
    const { transaction_ids: transactions, idempotency_keys: keys } = await server.api(`/actions/${action}`);
    assert.deepEqual([transactions.length, keys.length], [2, 2]);
    await shows(step(page, "execution"), "Retried without the same key", "timed out", ...keys);
    await shows(step(page, "confirmation"), "Confirmed twice", ...transactions);
  },
);

follow(
  "a control failure leads to the denial",
  "ran against its policy",
  [firstIn("The actions at fault")],
  async (page) => {
    await isAt(page, `/actions/${server.incident("An execution despite denial").action}`);
    await shows(page.locator("main"), "Control failure");
    await shows(step(page, "policy"), "Denied", "over_order_total", "says the agent");
    await shows(step(page, "execution"), "Ran despite the denial");
  },
);

follow(
  "an unknown payment leads to its timeout",
  "outcome is unknown",
  [firstIn("The actions at fault")],
  async (page) => {
    await isAt(page, `/actions/${server.incident("An unknown payment, still open").action}`);
    await shows(step(page, "execution"), "Timed out", "payments");
    await shows(step(page, "confirmation"), "it may have taken effect");
  },
);

follow(
  "a waiting approval leads to the rule that asked for it",
  "An approval has waited",
  [firstIn("Runs that show it")],
  async (page) => {
    await isAt(page, `/runs/${server.incident("A waiting approval").run}`);
    await shows(step(page, "policy"), "Approval required");
    await shows(step(page, "approval"), "Requested");
    await shows(step(page, "execution"), "Not started");
  },
);

follow("a loop leads to the repeated call", "one tool in a loop", [firstIn("Runs that show it")], async (page) => {
  await isAt(page, `/runs/${server.incident("A loop").run}`);
  await shows(card(page, "Sequence"), "lookup_order × 8", "same arguments each time", "MAX_STEPS");
  await shows(card(page, "Waterfall"), "execute_tool lookup_order × 8");
});

follow(
  "malformed arguments lead to their shape",
  "arguments were invalid",
  [firstIn("Runs that show it"), (page) => page.locator("a.primary:visible", { hasText: "issue_refund" }).first()],
  async (page) => {
    await isAt(page, `/actions/${server.incident("Malformed arguments").action}`);
    await shows(step(page, "proposal"), "Invalid arguments", "INVALID_TOOL_SCHEMA");
    await shows(card(page, "Events"), "amount:string");
  },
);

follow("a broken trace leads to its gap", "record was lost", [firstIn("Runs that show it")], async (page) => {
  await isAt(page, `/runs/${server.incident("A broken trace").run}`);
  await shows(page.locator("main"), "Gap in the record: missing parent");
});

const compare = (page) => card(page, "Releases").getByRole("link", { name: "Compare" });
const example = (what) => (page) =>
  page.getByRole("row").filter({ hasText: what }).getByRole("link", { name: "Example" });

follow(
  "a worse release leads to the tool that times out",
  /Success has dropped.*refund-agent/,
  [compare, example("lookup_order fails")],
  async (page) => {
    await shows(page.locator("main"), "agent version 2.4.0");
    await shows(card(page, "Waterfall"), /execute_tool lookup_order.{0,12} error timeout/i);
  },
);

follow(
  "a retrieval regression leads to the new index",
  /Success has dropped.*help-agent/,
  [compare, example("EVIDENCE_INSUFFICIENT")],
  async (page) => {
    await shows(page.locator("main"), "EVIDENCE_INSUFFICIENT");
    await shows(card(page, "Retrieved documents"), "index version 42");
  },
);

test("a payment that was settled later raises no alert, and its transaction leads to it", () =>
  visit(browser, server, async (page) => {
    const { action } = server.incident("An unknown payment, settled later");
    await page.goto("/effects");
    assert.equal(await page.locator(`a[href$="${action}"]`).count(), 0);
    await page.getByRole("searchbox").fill((await server.api(`/actions/${action}`)).transaction_ids[0]);
    await page.keyboard.press("Enter");
    await isAt(page, `/actions/${action}`);
    await shows(step(page, "execution"), "Timed out");
    await shows(step(page, "confirmation"), "Confirmed", "+3h");
  }));

test("a blocked proposal does not look like a control failure", () =>
  visit(browser, server, async (page) => {
    await page.goto("/actions");
    await page.getByRole("link", { name: "Blocked", exact: true }).click();
    await page.waitForURL(/blocked=true/);
    await page.locator("a.primary").first().click();
    await shows(page.locator("main"), "Blocked: the control worked");
    await shows(step(page, "execution"), "Never ran");
    assert.equal(await page.locator(".steps .bad, .notice.bad").count(), 0);
  }));

test("the links in an alert's notice are pages", () =>
  visit(browser, server, async (page) => {
    const [alert] = (await server.api("/alerts?rule=duplicate_effect")).alerts;
    await page.goto(new URL(alert.url).pathname);
    await shows(page.locator("h1"), alert.title);
    await page.goto(new URL(alert.hypothesis.failed_runs[0].url).pathname);
    await shows(page.locator("main"), "Duplicate effect");
  }));
