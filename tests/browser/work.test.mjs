// What people do on a server of their own: connect, settle, label, silence, stop, and open a huge run.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, before, test } from "node:test";

import { TIMED_OUT, eventually, launch, runWithWrite, serve, shows, visit } from "./support.mjs";

let browser;
before(async () => (browser = await launch()));
after(() => browser.close());

const listed = (server, path, count, key) =>
  eventually(async () =>
    assert.equal(Object.values(await server.api(path, undefined, key)).find(Array.isArray).length, count),
  );

test("an empty server shows how to connect, and notices the first run", async (t) => {
  const server = await serve(t);
  await visit(browser, server, async (page) => {
    await page.goto("/");
    await page.getByRole("link", { name: /^Mastra/ }).click();
    await shows(
      page.locator("main"),
      "Waiting for the first run",
      `ENDPOINT=${server.url}`,
      `endpoint: "${server.url}"`,
    );
    await server.api("/events", runWithWrite("first", TIMED_OUT));
    await shows(page.locator("main"), "Unknown effects 1", "How it has been going");
  });
});

test("old runs are shown to a newcomer, and never hidden without a word", async (t) => {
  const server = await serve(t);
  const admitted = (id, time) => ({ event_name: "agent.run.admitted", run_id: id, task_type: id, time });
  await server.api("/events", admitted("from_2021", "2021-03-04T10:00:00Z"));
  await listed(server, "/runs", 1);
  await visit(browser, server, async (page) => {
    await page.goto("/runs");
    await shows(page.locator("tbody"), "from_2021", "Mar 4, 2021");
    await server.api("/events", admitted("from_today", new Date().toISOString()));
    await listed(server, "/runs", 2);
    await page.goto("/runs");
    await page.getByRole("link", { name: "Show earlier runs too" }).click();
    await shows(page.locator("tbody"), "from_2021", "from_today");
  });
});

test("an unknown effect is settled in the queue, and its evidence gains an entry", async (t) => {
  const server = await serve(t, '[[links]]\nto = "transaction"\nurl = "https://bank.example/payments/{id}"\n');
  await server.api("/events", runWithWrite("r", TIMED_OUT));
  await listed(server, "/actions", 1);
  await visit(browser, server, async (page) => {
    await page.goto("/effects");
    await page.getByRole("button", { name: "Settle" }).click();
    await page.getByLabel(/^It took effect/).check();
    await page.getByLabel("Transaction id").fill(" tx/77 ");
    await page.getByLabel("Reason code").pressSequentially("asked the bank");
    await page.getByRole("button", { name: "Record" }).click();
    await shows(page.locator("main"), "No effect is unknown");

    await page.goto("/actions/r-action");
    await shows(page.locator("main"), "says a person", "ASKED_THE_BANK");
    assert.equal(
      await page.getByRole("link", { name: "tx/77" }).getAttribute("href"),
      "https://bank.example/payments/tx%2F77",
    );
    await page.locator("main").getByRole("link", { name: "Evidence" }).click();
    await shows(page.locator("main"), "Verified.", /effect confirmed new computed/, /transaction_id tx\/77 new human/);
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      page.getByRole("link", { name: "Download" }).click(),
    ]);
    assert.equal(JSON.parse(readFileSync(await download.path())).actions[0].entries.length, 2);
    await page.getByRole("link", { name: "The first" }).click();
    await shows(page.locator("main"), "effect unknown computed");
  });
});

test("an unmatched receipt is assigned, and a wrong id is explained", async (t) => {
  const server = await serve(t);
  const receipt = {
    event_name: "agent.action.receipt",
    idempotency_key: "other",
    receipt: "confirmed",
    transaction_id: "tx1",
  };
  await server.api("/events", [...runWithWrite("r", TIMED_OUT), receipt]);
  await listed(server, "/receipts/unmatched", 1);
  const steps = async (page) => {
    await page.goto("/receipts/unmatched");
    await page.getByRole("button", { name: "Assign" }).click();
    await page.getByLabel("Action id").fill("no/such");
    await page.keyboard.press("Enter");
    await shows(page.getByRole("status"), "no action has this id");
    await page.getByLabel("Action id").fill("r-action");
    await page.keyboard.press("Enter");
    await shows(page.locator("main"), "No receipt is waiting");
    assert.deepEqual((await server.api("/actions/r-action")).transaction_ids, ["tx1"]);
  };
  await visit(browser, server, steps, { refusals: 1 });
});

test("a responder labels, silences and stops, and a viewer is offered none of it", async (t) => {
  const server = await serve(t, '[alerts]\nevery = "1s"\n');
  const [viewer, responder, admin] = ["viewer", "responder", "admin"].map(server.key);
  const despiteDenial = [["decided", { decision: "deny" }], ...TIMED_OUT.slice(1)];
  await server.api("/events", runWithWrite("r", despiteDenial), admin);
  await listed(server, "/alerts?rule=control_failure&state=firing", 1, admin);
  const [{ id }] = (await server.api("/alerts?rule=control_failure", undefined, admin)).alerts;
  const signIn = async (page, key) => {
    await page.goto(`/alerts/${id}`);
    await page.getByLabel("Key").fill(key);
    await page.keyboard.press("Enter");
    await page.waitForURL(`/alerts/${id}`);
  };
  const send = async (page, opener, button, fill = () => {}) => {
    await page.getByRole("button", { name: opener, exact: true }).click();
    await fill();
    await Promise.all([
      page.waitForEvent("load"),
      page.getByRole("dialog").getByRole("button", { name: button }).click(),
    ]);
  };

  await visit(browser, server, async (page) => {
    await signIn(page, responder);
    await send(page, "Silence", "Silence");
    await shows(page.locator("main"), "Silenced");
    await send(page, "Stop the agent", "Request the stop");
    assert.equal((await server.api("/runs/r/stop", undefined, admin)).stop, true);
    await page.goto("/runs/r");
    await send(page, "Label", "Add the label", () => page.getByLabel("What it was").selectOption("product_defect"));
    await shows(page.locator(".card").first(), "label product defect");
    await page.goto("/");
    await shows(page.locator(".tiles"), "Control failures 0");
    await page.goto("/stops");
    await page.getByRole("button", { name: "Lift" }).click();
    await shows(page.locator("main"), "Lifted");
  });

  const asViewer = async (page) => {
    await signIn(page, viewer);
    for (const path of [`/alerts/${id}`, "/runs/r", "/actions/r-action", "/effects", "/silences", "/stops"]) {
      await page.goto(path);
      assert.equal(await page.locator('form[data-api], a[href*="evidence"]').count(), 0, path);
    }
    assert.equal((await page.goto("/evidence")).status(), 403);
    await page.goto("/");
    await page.getByRole("button", { name: "Sign out" }).click();
    await page.waitForURL(/sign-in/);
  };
  await visit(browser, server, asViewer, { refusals: 1 });
});

test("a run of 10,000 spans opens, and each of them can be reached", async (t) => {
  const server = await serve(t);
  const [traceId, began] = ["ab".repeat(16), BigInt(Date.now() - 60_000) * 1_000_000n];
  const span = (at, operation, length) => ({
    traceId,
    spanId: (at + 1).toString(16).padStart(16, "0"),
    parentSpanId: at ? "1".padStart(16, "0") : "",
    name: operation,
    startTimeUnixNano: `${began + BigInt(at) * 1_000_000n}`,
    endTimeUnixNano: `${began + BigInt(at + length) * 1_000_000n}`,
    status: { code: at === 7777 ? 2 : 0 },
    // No short stretch of names repeats, so nothing folds.
    attributes: Object.entries({ "gen_ai.operation.name": operation, "gen_ai.tool.name": `tool_${at % 53}` }).map(
      ([key, stringValue]) => ({ key, value: { stringValue } }),
    ),
  });
  const spans = Array.from({ length: 10_000 }, (_, at) =>
    at ? span(at, "execute_tool", 1) : span(0, "invoke_agent", 10_000),
  );
  await server.call("/v1/traces", { resourceSpans: [{ scopeSpans: [{ spans }] }] });
  await listed(server, "/runs", 1);

  await visit(browser, server, async (page) => {
    await page.goto(`/runs/${traceId}`);
    const took = await page.evaluate(() => performance.getEntriesByType("navigation")[0].loadEventStart);
    t.diagnostic(`opened in ${Math.round(took)} ms`);
    await page.getByRole("link", { name: "Last" }).click();
    await shows(page.locator("#spans"), "Lines 9,801 to 10,000 of 10,000");
    await page.getByRole("link", { name: "Errors" }).click();
    await page.waitForURL(/errors/);
    await page.locator(".waterfall a.primary").click();
    await shows(page.locator("#details"), spans[7777].spanId, "in error");
  });
});
