// Uses the page of `plan --report` in Chromium. `cargo xtask report` sets the two variables.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

const { TENSOR_ALLOC, CHROMIUM } = process.env;
assert(TENSOR_ALLOC && CHROMIUM, "run this with `cargo xtask report`");
const folder = mkdtempSync(join(tmpdir(), "report-"));
const browser = await chromium.launch({ executablePath: CHROMIUM, args: ["--disable-gpu", "--disable-quic"] });
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

/**
 * Every scenario also checks that the page logs nothing and asks for nothing but itself.
 * @param {string} name @param {string} rows @param {string[]} flags
 * @param {(page: Page) => Promise<void>} use
 */
const scenario = (name, rows, flags, use) =>
  test(name, async () => {
    const file = join(folder, "report.html");
    const input = `id,lower,upper,size,name\n${rows}`;
    execFileSync(TENSOR_ALLOC, ["plan", "-", "--report", file, ...flags], { input });
    const page = await browser.newPage({ offline: true });
    /** @type {string[]} */
    const seen = [];
    page.on("console", (message) => seen.push(message.text()));
    page.on("pageerror", (error) => seen.push(error.message));
    page.on("request", (request) => seen.push(request.url()));
    await page.goto(pathToFileURL(file).href);
    await use(page);
    assert.deepEqual(seen, [pathToFileURL(file).href]);
    await page.close();
  });

/** The text of an element, once the next frame is drawn. @param {Page} page @param {string} id */
async function text(page, id) {
  await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
  return (await page.locator(`#${id}`).textContent()) ?? "";
}

/** Points at the chart, and reads the details. @param {Page} page @param {number} x @param {number} y */
async function point(page, x, y) {
  await text(page, "range");
  const box = await page.locator("#chart").boundingBox();
  assert(box);
  await page.mouse.move(box.x + x * box.width, box.y + y * box.height);
  return text(page, "details");
}

/** @param {Page} page */
const picture = (page) => page.locator("canvas").evaluate((canvas) => /** @type {HTMLCanvasElement} */ (canvas).toDataURL());

const TWO = "a,0,50,2048,conv\nb,50,100,2000,relu\n";

scenario("hover, zoom, pan and reset", TWO, [], async (page) => {
  assert.match(await point(page, 0.8, 0.5), /^relu/);
  assert.match(await point(page, 0.2, 0.5), /^conv.*2 KiB \(2,048 B\).*0 to 50/);
  await page.mouse.wheel(0, -600);
  await page.waitForFunction(() => !document.querySelector("#range")?.textContent?.includes("0 to 100"));
  assert.match(await point(page, 0.9, 0.5), /^conv/);
  await page.mouse.down();
  await point(page, 0.1, 0.5);
  await page.mouse.up();
  assert.match(await point(page, 0.9, 0.5), /^relu/);
  await page.click("#reset");
  assert.match(await text(page, "range"), /Time 0 to 100/);
});

scenario("search and the dark theme change the picture", TWO, [], async (page) => {
  assert.equal(await text(page, "groups"), "conv12 KiB100.0%");
  const whole = await picture(page);
  await page.fill("#search", "REL");
  assert.equal(await text(page, "matches"), "1 of 2 buffers");
  assert.notEqual(await picture(page), whole);
  await page.fill("#search", "");
  assert.equal(await text(page, "matches"), "");
  assert.equal(await picture(page), whole);
  await page.emulateMedia({ colorScheme: "dark" });
  await text(page, "range");
  assert.notEqual(await picture(page), whole);
});

const MARKUP = `</script><!--<script><img src=x onerror=console.log(1)>&amp;"'\\\u2028é`;
const QUOTED = `"${MARKUP.replaceAll('"', '""')}"`;

scenario("names and ids stay text", `${QUOTED},0,1,64,${QUOTED}\n`, [], async (page) => {
  assert((await point(page, 0.5, 0.5)).startsWith(`${MARKUP}id${MARKUP}`));
  assert((await text(page, "largest")).startsWith(MARKUP + MARKUP));
  assert.equal(await page.locator("img").count(), 0);
});

scenario("64-bit numbers are exact", "a,18446744073709551613,18446744073709551615,9007199254740993,x\n", [], async (page) => {
  assert.match(await point(page, 0.5, 0.5), /9,007,199,254,740,993 B.*551,613 to 18,446,744,073,709,551,615/);
});

scenario("chunks are stacked", "a,0,9,100,x\nb,0,9,100,y\n", ["--max-chunk", "128"], async (page) => {
  assert.match(await point(page, 0.5, 0.7), /0 B in chunk 0/);
  assert.match(await point(page, 0.5, 0.3), /0 B in chunk 1/);
});

scenario("an empty trace", "", [], async (page) => {
  assert.equal(await point(page, 0.5, 0.5), "");
  assert.match(await text(page, "figures"), /0 B.*Buffers0/);
});
