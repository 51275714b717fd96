import { Client, type Schemas } from "@dunlin-im/client";
import { sampleOf } from "../../src/admin/overview/samples.js";
import { connect, expect, go, look, press, seedDeals, test } from "./console.js";

test("the charts follow real sessions and messages", async ({ server, openConsole }) => {
  const { say } = await seedDeals(server);
  const page = await openConsole("root", "admin");
  await connect(page, server, "alice", "phone");
  const reading = (title: string) => page.locator(".chart", { hasText: title }).locator("strong");
  await expect(reading("Sessions")).toHaveText("1");
  await expect(async () => {
    await say("bob", "more");
    for (const title of ["Messages", "Latency"]) expect(await reading(title).innerText()).toMatch(/[1-9]/);
  }).toPass({ intervals: [100] });
  await expect(page.getByText("Healthy")).toBeVisible();
  await look(page, "overview");
});

const shard = (number: number, more: Partial<Schemas["ShardStatus"]>): Schemas["ShardStatus"] => ({
  shard: number,
  position: 1,
  lag_commits: 0,
  lag_ms: 0,
  messages: 0,
  ack_wait_us: 0,
  ...more,
});

test("a shard that changed owner or restarted adds nothing to the rate", () => {
  const reading = (at: number, ...counts: [owner: string, messages: number, ack_wait_us: number][]) => ({
    at,
    status: {
      nodes: [],
      shards: counts.map(([owner, messages, ack_wait_us], i) => shard(i, { owner, messages, ack_wait_us })),
    },
  });
  const before = reading(0, ["a", 10, 1000], ["a", 1, 1], ["a", 500, 500]);
  const now = reading(2000, ["a", 30, 61_000], ["b", 900, 900], ["a", 3, 3]);
  expect(sampleOf(before, now)).toMatchObject({ perSecond: 10, latencyMs: 3 });
});

test("the map shows a cluster in trouble, and outlasts a failed request", async ({ openConsole, expectedErrors }) => {
  const page = await openConsole("root", "admin", "Sessions");
  const nodes = ["eu", "us"].flatMap((region) =>
    ["edge-1", "edge-2", "core-1", "core-2", "tiering-1"].map((name) => ({
      name: `${region}-${name}`,
      region,
      role: name.split("-")[0],
      state: `${region}-${name}` === "us-core-2" ? "unreachable" : "serving",
      sessions: 100,
    })),
  );
  const shards = ["eu", "us"].flatMap((region) =>
    Array.from({ length: 32 }, (_, i) =>
      shard(i, { region, owner: region === "us" && i % 2 ? undefined : `${region}-core-${1 + (i % 2)}` }),
    ),
  );
  let failing = false;
  await page.route("**/v1/admin/status*", (route) =>
    route.fulfill(
      failing ? { status: 500, json: { code: "internal", detail: "it broke" } } : { json: { nodes, shards } },
    ),
  );
  await go(page, "Overview");
  await expect(page.getByText("16 shards without an owner")).toBeVisible();
  await expect(page.locator(".chart strong").first()).toHaveText("400");

  expectedErrors.push(/500.*status/);
  failing = true;
  await expect(page.getByRole("alert")).toContainText("It broke.");
  await look(page, "overview-cluster");
  await press(page, "Pause");
  failing = false;
  await press(page, "Try again");
  await expect(page.getByRole("alert")).toBeHidden();
});

test("each role sees what it may use", async ({ server, openConsole, newPage, expectedErrors }) => {
  const page = await openConsole("carol", "compliance");
  const menu = ["Legal holds", "Exports", "Erasures", "Audit log", "Storage", "Retention", "API reference"];
  await expect(page.getByRole("navigation").getByRole("listitem")).toHaveText(menu);
  await page.goto("/admin/#/users");
  await expect(page.getByText("This page needs the admin role")).toBeVisible();

  const member = await openConsole("bob", "member");
  await expect(member.getByRole("navigation").getByRole("listitem")).toHaveText(["API reference"]);
  await look(member, "needs-role");

  const tenant = await newPage({ viewport: { width: 375, height: 720 } });
  const flags = ["tess", "--role", "admin", "--workspace", "acme"];
  await tenant.goto(server.run("token", ...flags, "--link").replace(/\/(admin\/)?#/, "/admin/#"));
  await expect(tenant.getByText("The servers are the operator’s to see")).toBeVisible();
  await press(tenant, "Menu");
  await look(tenant, "overview-tenant");

  expectedErrors.push(/403/);
  const colleague = new Client({ url: server.url, token: server.run("token", ...flags.with(0, "tom")) });
  await colleague.call("POST /v1/admin/users/{id}/disable", { path: { id: "tess" } });
  await tenant.getByRole("link", { name: "Settings" }).click();
  await expect(tenant.getByRole("heading", { name: "Sign in to Dunlin" })).toBeVisible();
});

test("the reference describes every route", async ({ server, openConsole }) => {
  const page = await openConsole("root", "admin", "API reference");
  const { paths }: { paths: object } = await (await fetch(`${server.url}/openapi.json`)).json();
  await expect(page.locator(".operation")).toHaveCount(Object.values(paths).flatMap(Object.keys).length);
  await page.getByLabel("Find a route").fill("post /v1/messages");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await expect(page.locator("pre")).toContainText(`curl -X POST "${server.url}/v1/messages"`);
  await expect(page.getByRole("listitem").filter({ hasText: "channel_id" }).first()).toContainText("required");
  await look(page, "reference");
});
