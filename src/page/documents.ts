import { createHash } from 'node:crypto';

import { escapeHtml } from '../report/markdown.ts';
import { pageAssets } from './assets.ts';
import type { Start } from './view.ts';

/** One document that needs nothing else, and the content security policy which holds it to that. */
export interface Page {
  readonly html: string;
  readonly policy: string;
}

/** `plainText` is shown where scripts do not run. */
export function fleetPage(
  start: Start,
  plainText = `${start.view.summary}. The rest of this page needs JavaScript.`,
): Page {
  // With no `<` in it, no text can end the element.
  const data = JSON.stringify(start).replaceAll('<', '\\u003c');
  const body = `<noscript><pre>${escapeHtml(plainText)}</pre></noscript>
<div id="page"></div>
<script id="start" type="application/json">${data}</script>
<script>${pageAssets().script}</script>`;
  return documentOf([start.view.fleet, 'Fermata'].filter(Boolean).join(' · '), body);
}

/** The form has no action, so it goes back to the address that was asked for, filters and all. */
export function signInPage(wasRefused: boolean): Page {
  return documentOf(
    'Sign in · Fermata',
    `<main class="sign-in"><h1>Fermata</h1>
<form method="post">
<label for="token">Status token</label>
<input id="token" name="token" type="password" autocomplete="current-password" aria-describedby="hint" required autofocus>
${wasRefused ? '<p role="alert" class="banner bad">That is not the status token of this hub.</p>' : ''}
<button>Sign in</button>
<p id="hint" class="dim">It is the hub's <code>FERMATA_STATUS_TOKEN</code>.</p>
</form></main>`,
  );
}

function documentOf(title: string, body: string): Page {
  const { script, style } = pageAssets();
  const hash = (source: string): string => `'sha256-${createHash('sha256').update(source).digest('base64')}'`;
  const policy = `default-src 'none'; script-src ${hash(script)}; style-src ${hash(style)}; img-src data:; connect-src 'self'; form-action 'self'; base-uri 'none'`;
  const html = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<title>${escapeHtml(title)}</title>
<link rel="icon" href="data:,">
<style>${style}</style>
<body>
${body}
</html>`;
  return { html, policy };
}
