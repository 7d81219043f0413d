// Settings and the review queue, by clicking: as an admin, and as the roles that may do less.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, before, test } from "node:test";

import { dialog, download, field, follow, isSound, main, MARKUP, press, row, signIn, submit, withRuns } from "./clicking.mjs";
import { eventually, launch, runWithWrite, serve, shows, visit } from "./support.mjs";

let browser;
before(async () => (browser = await launch()));
after(() => browser.close());

const status = async (server, key) => (await fetch(`${server.url}/api/v1/me`, { headers: { authorization: `Bearer ${key}` } })).status;

test("the first key ends local mode without locking its maker out, and keys are rotated and revoked", async (t) => {
  const server = await serve(t);
  const shown = async (page, id) => {
    await shows(main(page), `This is key ${id},`);
    return page.locator(".secret code").innerText();
  };
  const steps = async (page) => {
    await page.goto("/");
    await follow(page, "Settings");
    await shows(main(page), "This server is in local mode", "Agents are refused");
    await isSound(page);
    await press(page, "Create it and end local mode");
    assert.deepEqual((await server.api("/keys")).keys, []);
    await page.getByLabel("I understand").check();
    await press(page, "Create it and end local mode");
    const admin = await shown(page, 1);
    await press(page, "Copy the key");
    await eventually(async () => assert.equal(await page.evaluate("navigator.clipboard.readText()"), admin));
    await isSound(page);
    await page.reload();
    await shows(row(page, "First admin"), "You", "Active");
    assert.ok(!(await page.content()).includes(admin));
    assert.equal(await status(server, ""), 401);

    await press(page, "New key");
    await field(dialog(page), "name").fill(MARKUP);
    await dialog(page).getByLabel("Ingest").check();
    await isSound(page);
    await press(dialog(page), "Create the key");
    const ingest = await shown(page, 2);
    await shows(row(page, "key:2"), MARKUP, "Ingest");
    await press(row(page, "key:2"), "Rotate");
    await press(dialog(page), "Rotate");
    const successor = await shown(page, 3);
    assert.deepEqual([await status(server, ingest), await status(server, successor)], [200, 200]);
    await press(row(page, "key:2"), "Revoke");
    await submit(page, dialog(page), "Revoke");
    await shows(row(page, "key:2"), "Revoked");
    assert.equal(await status(server, ingest), 401);

    await press(row(page, "key:1"), "Revoke");
    await shows(dialog(page), "You are signed in with this key", "last admin key");
    await page.keyboard.press("Escape");
    await press(row(page, "key:1"), "Rotate");
    await field(dialog(page), "overlap").selectOption("No time at all");
    await press(dialog(page), "Rotate");
    await shown(page, 4);
    await follow(page, "I have saved it");
    await shows(row(page, "key:4"), "You");
    assert.equal(await status(server, admin), 401);
  };
  await visit(browser, server, steps, { permissions: ["clipboard-read", "clipboard-write"] });
});

test("content is granted, read on a click by a named reader, and destroyed", async (t) => {
  const server = await serve(t);
  const reads = async () => (await server.api("/audit?act=content")).entries.length;
  const steps = async (page) => {
    await page.goto("/settings/content");
    await press(page, "New grant");
    for (const [name, value] of [["task_type", "refund"], ["environment", "(none)"], ["purpose", MARKUP]]) await field(page, name).fill(value);
    await press(page, "Start capturing");
    await shows(dialog(page), "must name at least one");
    await isSound(page);
    for (const name of ["Input", "Summary"]) await dialog(page).getByLabel(name).check();
    await submit(page, page, "Start capturing");
    await shows(row(page, "grant 1"), MARKUP, "Capturing", "input, summary");

    await server.api("/events", runWithWrite("told", [["decided", { decision: "allow", summary: MARKUP }]]));
    await eventually(() => server.api("/runs/told"));
    await page.goto("/runs/told");
    assert.equal(await page.getByRole("link", { name: "Content", exact: true }).count(), 0);
    await page.goto("/settings/content");
    await submit(page, page, "Add me");
    await isSound(page);
    await page.goto("/runs/told");
    assert.equal(await reads(), 0);
    await follow(page, "Content");
    await shows(main(page), MARKUP, "Caution");
    assert.equal(await reads(), 1);

    await page.goto("/settings/content");
    await press(row(page, "grant 1"), "Revoke");
    await submit(page, dialog(page), "Revoke");
    await shows(row(page, "grant 1"), "Revoked");
    assert.deepEqual((await server.api("/runs/told/content")).values, []);
    await submit(page, page, "Remove");
    await shows(main(page), "Nobody may read content");
  };
  await visit(browser, server, steps, { refusals: 1 });
});

test("an auditor filters, pages and verifies the audit log, and can change nothing", async (t) => {
  const server = await serve(t);
  for (let at = 0; at < 52; at++) await server.api(`/uses/purpose-${at}`, { allowed: true });
  const key = server.key("auditor");
  await eventually(async () => assert.equal(await status(server, ""), 401));
  await visit(browser, server, async (page) => {
    await signIn(page, key, "/settings");
    await shows(main(page).locator(".tabs"), /^Content Uses Retention Holds Erasure Audit log$/);
    for (const tab of ["Content", "Uses", "Retention", "Holds", "Erasure"]) {
      await follow(page, tab);
      await shows(main(page).locator(".tabs [aria-current]"), tab);
      assert.equal(await main(page).locator("button, input").count(), 0, tab);
    }
    await follow(page, "Audit log");
    await field(page, "act").selectOption("Policy and readers");
    await field(page, "by").fill("local");
    await submit(page, page, "Filter");
    await eventually(async () => assert.equal(await page.locator("tbody tr").count(), 50));
    await follow(page, "Older");
    await shows(page.locator("tbody"), "purpose-0");
    await eventually(async () => assert.equal(await page.locator("tbody tr").count(), 2));
    await isSound(page);

    await follow(page, "Verify the log");
    await shows(main(page), "The audit log is intact");
    const head = readFileSync(await download(page, "Download the head"), "utf8");
    await field(page, "since").fill(head);
    await submit(page, page, "Compare");
    await shows(main(page), "The log continues it");
    await isSound(page);
    await field(page, "since").fill(head.split("\n")[2].replace(/^\d+/, "999"));
    await submit(page, page, "Compare");
    await shows(main(page), "The audit log failed its check");
  });
});

test("cases are accepted and rejected from the keyboard, and only the accepted are exported", async (t) => {
  const free = (task_type) => ({ task_type, account_tier: "free" });
  const server = await withRuns(t, { a: free("alpha"), b: free("beta"), c: free("gamma"), d: { task_type: "delta", account_tier: "paid" } });
  await visit(browser, server, async (page) => {
    const cases = page.locator("a.primary");
    const has = (count) => eventually(async () => assert.equal(await cases.count(), count));
    await page.goto("/review");
    await shows(main(page), "has not allowed evaluation");
    await isSound(page);
    await submit(page, page, "Allow evaluation");
    await has(4);
    await page.goto("/settings/uses");
    await press(row(page, "The review queue"), "Tiers");
    await field(dialog(page), "tiers").fill("free, internal");
    await submit(page, dialog(page), "Allow");
    await isSound(page);
    await follow(page, "Review");
    await has(3);
    await isSound(page);

    const [first, second, third] = await cases.allInnerTexts();
    for (const key of "jjjka") await page.keyboard.press(key);
    await has(2);
    await shows(page.locator(":focus"), third);
    await page.keyboard.press("r");
    await field(dialog(page), "reason_code").fill("duplicate");
    await page.keyboard.press("Enter");
    await has(1);
    await page.keyboard.press("Enter");
    await shows(page.locator("h1"), first);
    await follow(page, "Review");
    await follow(page, "Rejected");
    await shows(row(page, third), "DUPLICATE");
    const lines = readFileSync(await download(page, "Export accepted cases"), "utf8").trim().split("\n");
    assert.deepEqual(lines.map((line) => JSON.parse(line).task_type), [second]);

    await server.api("/runs/a/labels", { incident: "model_error" });
    await server.api("/runs/b/labels", { root_cause: "STALE_INDEX" });
    await eventually(async () => assert.equal((await server.api("/runs?root_cause=STALE_INDEX")).runs.length, 1));
    await follow(page, "Labels");
    await shows(main(page), /alpha Model error/, /beta STALE_INDEX/);
    await has(2);
    await isSound(page);

    await page.goto("/settings/uses");
    await press(row(page, "The review queue"), "Forbid");
    await submit(page, dialog(page), "Forbid");
    await shows(row(page, "The review queue"), "Forbidden");
  });
});

test("a viewer sees grants, uses and cases, and is offered nothing to change", async (t) => {
  const server = await withRuns(t, { one: {} });
  await server.api("/content/grants", { fields: ["input"], agent: "clerk", environment: "production", purpose: "INC-1", expires: "1h" });
  const [admin, viewer] = [server.key("admin"), server.key("viewer")];
  await eventually(async () => assert.equal(await status(server, ""), 401));
  const steps = async (page) => {
    const offersNothing = async () => assert.equal(await main(page).locator("button").count(), 0, page.url());
    await signIn(page, viewer, "/review");
    await shows(main(page), "An admin can allow it");
    await offersNothing();
    await server.api("/uses/evaluation", { allowed: true }, admin);
    await page.reload();
    await shows(row(page, "refund"), "Denial");
    await offersNothing();
    await follow(page, "Settings");
    await shows(main(page), "INC-1", "You may not read captured content", "Only an admin");
    await shows(main(page).locator(".tabs"), /^Content Uses$/);
    await offersNothing();
    await isSound(page);
    await follow(page, "Uses");
    await shows(row(page, "The review queue"), "Allowed");
    await offersNothing();
    for (const part of ["keys", "retention", "holds", "erasures", "audit"]) {
      assert.equal((await page.goto(`/settings/${part}`)).status(), 403);
    }
  };
  await visit(browser, server, steps, { refusals: 5 });
});
