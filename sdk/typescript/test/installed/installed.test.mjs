// Runs against the packed package, installed in the folder that INSTALLED names, with the example beside it.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { build } from "esbuild";
import { eventually, listen, node, PACKAGE, realServer, scratch } from "../support/servers.mjs";

const { INSTALLED } = process.env;
const ROOT = join(PACKAGE, "../..");
const EXAMPLE = join(ROOT, "examples/refund-typescript");

async function succeed(args, env, cwd = INSTALLED) {
  const { stdout, stderr, code } = await node(args, env, cwd);
  assert.deepEqual([code, stderr], [0, ""], stdout);
  return stdout;
}

test("the manual's code passes strict type checks and confirms its effects, in each module format", async (t) => {
  const manual = readFileSync(join(ROOT, "docs/sdk/typescript.md"), "utf8");
  const blocks = [...manual.matchAll(/```ts\n(.*?)```/gs)].map(([, code]) => code);
  assert.equal(blocks.length, 3);
  const sources = ["refund.mts", "pause.cts", "test.cts"];
  sources.forEach((name, at) => writeFileSync(join(INSTALLED, name), blocks[at]));
  const types = ["--typeRoots", join(PACKAGE, "node_modules/@types"), "--types", "node"];
  const flags = ["--strict", "--module", "node16", "--target", "es2022", ...types];
  await succeed([join(PACKAGE, "node_modules/typescript/bin/tsc"), ...flags, ...sources]);
  const bundle = { bundle: true, minify: true, keepNames: true, platform: "node" };
  await build({ ...bundle, entryPoints: [join(INSTALLED, "pause.cjs")], outfile: join(INSTALLED, "bundled.cjs") });

  for (const program of ["refund.mjs", "pause.cjs", "bundled.cjs"]) {
    const server = await realServer(t);
    const printed = await succeed([program], { OTEL_EXPORTER_OTLP_ENDPOINT: server.url });
    await eventually(async () => {
      const { effect, findings } = await server.get(printed.split(":4318/")[1]);
      assert.deepEqual([effect, findings], ["confirmed", []]);
    });
  }
  await succeed(["test.cjs"]);
});

test("the example tells the story", async (t) => {
  const server = await realServer(t);
  const flags = ["--port", "0", "--lose-first-reply", "--webhook", `${server.url}/api/v1/events`];
  const payments = spawn("python3", [join(ROOT, "examples/payments/server.py"), ...flags]);
  t.after(() => payments.kill());
  const [PAYMENTS_URL] = await once(createInterface(payments.stdout), "line");
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: server.url, PAYMENTS_URL, STATE_DIR: scratch(t) };

  const token = await succeed(["--import", "tsx", "src/refund.ts", "start"], env, EXAMPLE);
  assert.match(await succeed(["--import", "tsx", "src/refund.ts", "resume", token], env, EXAMPLE), /142\.50/);

  const runs = await eventually(async () => {
    const { runs } = await server.get("runs?task_id=ticket-4812");
    assert.deepEqual(
      runs.map((run) => run.status),
      ["completed", "continued"],
    );
    return Promise.all(runs.toReversed().map(({ id }) => server.get(`runs/${id}`)));
  });
  const effects = (run) => run.actions.map((action) => action.effect).sort();
  assert.deepEqual(runs.map(effects), [["confirmed", "none", "unconfirmed"], ["confirmed"]]);
  assert.deepEqual(
    runs.map((run) => [run.model_calls, run.findings, run.gaps]),
    [
      [3, [], []],
      [1, [], []],
    ],
  );
  assert.equal((await (await fetch(`${PAYMENTS_URL}/refunds`)).json()).length, 1);
});

test("MODEL makes the example call that provider", async (t) => {
  const server = await realServer(t);
  const models = [];
  const provider = await listen(t, async (request, response) => {
    const { model } = await json(request);
    models.push(model);
    const usage = { input_tokens: 9, output_tokens: 2 };
    const reply = {
      type: "message",
      id: "m-1",
      model,
      content: [{ type: "text", text: "Hello" }],
      stop_reason: "end_turn",
      usage,
    };
    response.setHeader("content-type", "application/json").end(JSON.stringify(reply));
  });
  const env = { MODEL: "anthropic:claude-sonnet-4-5", ANTHROPIC_BASE_URL: provider, ANTHROPIC_API_KEY: "none" };
  const printed = await succeed(
    ["--import", "tsx", "src/refund.ts", "start"],
    { ...env, OTEL_EXPORTER_OTLP_ENDPOINT: server.url },
    EXAMPLE,
  );
  assert.deepEqual([printed, models], ["Hello", ["claude-sonnet-4-5"]]);
});
