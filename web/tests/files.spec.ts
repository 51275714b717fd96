import { text } from "node:stream/consumers";
import type { Page } from "@playwright/test";
import { composer, openDM, row } from "./chatting.js";
import { expect, review, test } from "./harness.js";

/** Makes a picture or a video in the page, and pastes or drops it on the composer. */
function bring(page: Page, how: "paste" | "drop", name: string) {
  return composer(page).evaluate(
    async (target, { how, name }) => {
      const canvas = Object.assign(document.createElement("canvas"), { width: 640, height: 360 });
      const paint = () => {
        const pen = canvas.getContext("2d");
        if (pen) pen.fillStyle = `hsl(190 50% ${50 + Math.random()}%)`;
        pen?.fillRect(0, 0, 640, 360);
      };
      paint();
      const blob = await new Promise<Blob | null>((resolve) => {
        if (name.endsWith(".png")) return canvas.toBlob(resolve);
        const recorder = new MediaRecorder(canvas.captureStream(), { mimeType: "video/webm" });
        const painting = setInterval(paint, 30);
        const parts: Blob[] = [];
        recorder.ondataavailable = ({ data }) => parts.push(data) && new Blob(parts).size > 500 && recorder.stop();
        recorder.onstop = () => {
          clearInterval(painting);
          resolve(new Blob(parts));
        };
        recorder.start(200);
      });
      const data = new DataTransfer();
      data.items.add(new File([blob ?? ""], name));
      const init = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
      target.dispatchEvent(how === "paste" ? new ClipboardEvent(how, init) : new DragEvent(how, init));
    },
    { how, name },
  );
}

test("a picture, a video and a file are pasted, dropped and chosen, with progress", async ({ server, signIn }) => {
  await openDM(server.client("alice"), "bob");
  const [alice, bob] = [await signIn("alice"), await signIn("bob")];
  await bring(alice, "paste", "shore.png");
  await bring(alice, "drop", "tide.webm");
  await expect(alice.getByRole("list", { name: "Attached files" }).getByText(/\d K?B/)).toHaveCount(2);

  // The upload is held after its first part.
  let release = () => {};
  const held = new Promise<void>((resolve) => {
    release = resolve;
  });
  await alice.route("**/v1/uploads/*", async (route) => {
    if (route.request().headers()["upload-offset"] !== "0") await held;
    await route.continue();
  });
  const content = "a line of notes\n".repeat(40_000);
  await alice
    .locator("input[type=file]")
    .setInputFiles({ name: "notes.txt", mimeType: "text/plain", buffer: Buffer.from(content) });
  await expect(alice.getByRole("progressbar", { name: "Uploading notes.txt" })).toHaveAttribute(
    "value",
    `${256 << 10}`,
  );
  await composer(alice).fill("From today");
  await review(alice, "uploading");
  release();
  await expect(alice.getByText("640 KB")).toBeVisible();
  await composer(alice).press("Enter");

  const message = row(bob, "From today");
  await expect(message.getByRole("img", { name: "shore.png" })).toHaveJSProperty("naturalWidth", 480);
  await expect(message.getByLabel("tide.webm")).toHaveJSProperty("videoWidth", 640);
  const downloading = bob.waitForEvent("download");
  await message.getByRole("button", { name: /Download notes.txt/ }).click();
  expect((await text(await (await downloading).createReadStream())) === content).toBe(true);
  await review(bob, "files");
});
