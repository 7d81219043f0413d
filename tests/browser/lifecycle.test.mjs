// Retention, holds and erasure, by clicking.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, before, test } from "node:test";

import { dialog, download, field, follow, isSound, main, press, row, submit, withRuns } from "./clicking.mjs";
import { eventually, launch, shows, visit } from "./support.mjs";

let browser;
before(async () => (browser = await launch()));
after(() => browser.close());

const tasksOf = async (server) => (await server.api("/runs")).runs.map((run) => run.task_id).sort();

async function fill(page, button, fields) {
  await press(page, button);
  for (const [name, value] of Object.entries(fields)) await field(dialog(page), name).fill(value);
}

async function rehearse(page, button, fields) {
  await page.goto("/settings/erasures");
  await fill(page, button, fields);
  await press(dialog(page), "See what would be erased");
}

async function confirm(page, button) {
  await page.getByLabel("Type ERASE").fill("ERASE");
  await submit(page, page, button);
  await shows(main(page), "Complete", "The signed report");
}

test("retention changes only after its dry run, and a hold keeps its task", async (t) => {
  const server = await withRuns(t, { kept: { task_id: "order-1" }, lost: { task_id: "order-2" } });
  const preview = async (page, period) => {
    await page.getByLabel("New period for Runs").fill(period);
    await press(page, "Preview the change");
  };
  const steps = async (page) => {
    await page.goto("/settings/holds");
    await press(page, "Hold a task");
    await field(dialog(page), "task").fill("order-1");
    await field(dialog(page), "reference").fill("CASE-12");
    await submit(page, dialog(page), "Place the hold");
    await shows(row(page, "CASE-12"), "In force", "order-1", "1 run");
    await isSound(page);

    await follow(page, "Retention");
    await preview(page, "6m");
    await shows(main(page), "minutes or months");
    await isSound(page);
    await eventually(async () => assert.equal((await server.api("/retention", { runs: "1s", dry_run: true })).expired.runs, 1));
    await preview(page, "1s");
    await shows(page.locator("#answer"), "400 days → 1 second", /for good: 1 run/, "Kept under a hold");
    await isSound(page);
    await follow(page, "Cancel");
    await shows(row(page, "With their events"), "400 days");
    await preview(page, "1s");
    await submit(page, page, "Apply and remove");
    await shows(row(page, "With their events"), "1 second", "Set by an admin");
    await eventually(async () => assert.deepEqual(await tasksOf(server), ["order-1"]));

    await follow(page, "Holds");
    await press(row(page, "CASE-12"), "Release");
    await submit(page, dialog(page), "Release");
    await shows(row(page, "CASE-12"), "Released");
    await eventually(async () => assert.deepEqual(await tasksOf(server), []));
  };
  await visit(browser, server, steps, { refusals: 1, colorScheme: "dark" });
});

test("an erasure is confirmed in words, and ends in a report that verifies", async (t) => {
  const server = await withRuns(t, { hers: { actor: "ana@example.com" }, his: { actor: "bo@example.com" } });
  await visit(browser, server, async (page) => {
    const addresses = [];
    page.on("request", (request) => addresses.push(request.url()));
    await page.goto("/settings/erasures");
    await press(page, "Erase a person");
    await field(dialog(page), "person").fill("ana@example.com");
    await field(dialog(page), "reference").fill("DSR-1042");
    await press(dialog(page), "See what would be erased");
    await shows(main(page), "nothing has been erased yet", "ana@example.com", "1 run");
    await isSound(page);
    await press(page, "Erase this person");
    assert.deepEqual((await server.api("/erasures")).erasures, []);
    await page.getByLabel("Type ERASE").fill("erase");
    await submit(page, page, "Erase this person");
    await shows(main(page), "Erasure 1", "Complete", "1 run");
    await isSound(page);
    assert.equal((await server.api("/runs")).runs.length, 1);
    assert.deepEqual(addresses.filter((address) => address.includes("example.com")), []);

    const [, key] = (await page.locator(".code code").innerText()).match(/--key '(.*)'/);
    const verify = ["erasures", "--verify", await download(page, "Download the report"), "--key", key];
    assert.match(`${execFileSync(process.env.RUNFACTS, verify)}`, /is signed by this key[^]*DSR-1042/);
    await page.keyboard.press("Escape");
    await shows(row(page, "DSR-1042"), "Complete", "A person");
    await isSound(page);
  });
});

test("a task is erased, and then the tenant, which is told its own name", async (t) => {
  const server = await withRuns(t, { a: { task_id: "order-1" }, b: { task_id: "order-1" }, c: { task_id: "order-2" } });
  const steps = async (page) => {
    await rehearse(page, "Erase a task", { task: "order-1" });
    await shows(page.locator("#answer"), "order-1", "2 runs", "nothing will tie the report");
    await confirm(page, "Erase this task");
    assert.deepEqual(await tasksOf(server), ["order-2"]);
    assert.equal((await page.goto("/tasks/order-1")).status(), 404);

    await rehearse(page, "Erase the tenant", { tenant: "shop" });
    await shows(dialog(page), "This one is called default", "must be the name");
    await isSound(page);
    await field(dialog(page), "tenant").fill("default");
    await press(dialog(page), "See what would be erased");
    await shows(page.locator("#answer"), "1 run", "Its keys, settings and audit log stay");
    await confirm(page, "Erase this tenant");
    await shows(main(page), "The whole tenant");
    assert.deepEqual(await tasksOf(server), []);
    for (const path of ["/", "/runs", "/evidence", "/settings/erasures", "/settings/audit/verify"]) {
      assert.equal((await page.goto(path)).status(), 200, path);
    }
    await shows(main(page), "The audit log is intact");
  };
  await visit(browser, server, steps, { refusals: 2 });
});

test("holds on a person and on a period keep their runs from an erasure until each is released", async (t) => {
  const server = await withRuns(t, { a: { task_id: "hers", actor: "ana@example.com" }, b: { task_id: "his" } });
  const release = async (page, reference) => {
    await page.goto("/settings/holds");
    await press(row(page, reference), "Release");
    await submit(page, dialog(page), "Release");
    await shows(row(page, reference), "Released");
  };
  const steps = async (page) => {
    await page.goto("/settings/holds");
    await fill(page, "Hold a person", { person: "ana@example.com", reference: "CASE-1" });
    await submit(page, dialog(page), "Place the hold");
    await shows(row(page, "CASE-1"), "In force", "Person p_", "1 run");
    assert.ok(!(await page.locator("tbody").innerHTML()).includes("ana@"));
    await row(page, "CASE-1").getByRole("link").click();
    await shows(page.locator("h1"), "Runs");
    assert.equal(await page.locator("a.primary").count(), 1);

    await page.goto("/settings/holds");
    await fill(page, "Hold a period", { reference: "CASE-2" });
    await press(dialog(page), "Place the hold");
    await shows(dialog(page), "Not done");
    await field(dialog(page), "from").fill("1h");
    await submit(page, dialog(page), "Place the hold");
    await shows(row(page, "CASE-2"), "In force", "From", "2 runs");
    await isSound(page);

    await rehearse(page, "Erase the tenant", { tenant: "default" });
    await shows(page.locator("#answer"), "Kept under a hold", "2 runs");
    await confirm(page, "Erase this tenant");
    assert.deepEqual(await tasksOf(server), ["hers", "his"]);
    await release(page, "CASE-2");
    await eventually(async () => assert.deepEqual(await tasksOf(server), ["hers"]));
    await release(page, "CASE-1");
    await eventually(async () => assert.deepEqual(await tasksOf(server), []));
    await page.goto("/settings/erasures");
    await shows(main(page), "What a released hold had kept");
  };
  await visit(browser, server, steps, { refusals: 1 });
});
