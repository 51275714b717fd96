import { expect, review, test } from "./harness.js";

test("a visitor gets in only by a link, which works once", async ({ server, newPage, expectedErrors }) => {
  const visitor = await newPage();
  for (const path of ["/admin", "/"]) {
    await visitor.goto(path);
    await expect(visitor.getByRole("heading", { name: "Sign in to Dunlin" })).toBeVisible();
  }

  const owner = await newPage();
  const requested: string[] = [];
  owner.on("request", (request) => requested.push(request.url()));
  await owner.goto(server.printedLink);
  await expect(owner).not.toHaveURL(/sign-in/);
  await owner.reload();
  await expect(owner.getByRole("heading").first()).not.toHaveText("Sign in to Dunlin");
  const token = await owner.evaluate(() => localStorage.getItem("dunlin-token"));
  expect(requested.filter((url) => url.includes(token ?? ""))).toEqual([]);

  expectedErrors.push(/401.*sign-in/);
  await visitor.goto(server.printedLink);
  await expect(visitor.getByRole("alert")).toHaveText("The sign-in link has already been used.");
  await review(visitor, "sign-in");
});
