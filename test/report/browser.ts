import { chromium, type Page } from 'playwright-core';
import { ensureTools } from '../testbed/tools.ts';

/** A real, headless Chromium that can reach nothing but loopback. */
export async function launchBrowser() {
  return chromium.launch({
    executablePath: (await ensureTools(['chromium'])).chromium,
    args: ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
  });
}

/** Notes each address that a page asks for, and each error that it has. */
export function watched(page: Page) {
  const [requests, errors]: string[][] = [[], []];
  page.on('request', (request) => requests.push(request.url()));
  page.on('console', (message) => errors.push(message.text()));
  page.on('pageerror', (error) => errors.push(error.message));
  return { page, requests, errors };
}

export async function signIn(page: Page, url: string, token: string) {
  await page.goto(url);
  await page.getByLabel('Status token').fill(token);
  await page.keyboard.press('Enter');
  await page.getByRole('button', { name: 'Sign out' }).waitFor();
}
