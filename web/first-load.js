// Times the chat page's first load, in new profiles of Chromium: from the start of navigation to the frame that shows
// a channel's messages. It takes a server and a member from DUNLIN_URL and DUNLIN_TOKEN, and prints the median.
import { execFileSync } from "node:child_process";
import { chromium } from "@playwright/test";

const loads = 5;

function signInAndWatch(token) {
  localStorage.setItem("dunlin-token", token);
  window.shown = new Promise((resolve) => {
    const look = () =>
      document.querySelector(".message") ? setTimeout(() => resolve(performance.now())) : requestAnimationFrame(look);
    look();
  });
}

const browser = await chromium.launch({
  executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
});
const times = [];
for (let i = 0; i < loads; i++) {
  const page = await browser.newPage();
  await page.addInitScript(signInAndWatch, process.env.DUNLIN_TOKEN);
  await page.goto(process.env.DUNLIN_URL, { waitUntil: "commit" });
  times.push(await page.evaluate(() => window.shown));
  await page.close();
}
await browser.close();
console.log(`messages shown after ${times.sort((a, b) => a - b)[loads >> 1].toFixed(0)} ms`);
