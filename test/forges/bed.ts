import { http, passthrough } from 'msw';
import { setupServer } from 'msw/node';
import { onTestFinished } from 'vitest';
import type { HttpRequest } from '../../src/hub/http.ts';

export const SECRET = 'a webhook secret';

/** One repository on a forge, and what people do there. Each change gives the delivery of its webhook. */
export interface Bed {
  /** A hub's variables. */
  env: Record<string, string>;
  apiUrl: string;
  /** Answers a request to the API. */
  serve(request: Request): Promise<Response>;
  /** Enough items for a list to have a second page. */
  pageful: number;
  /** The header that proves a delivery. */
  proof: string;
  push(branch: string): Promise<{ commit: string; delivery: HttpRequest }>;
  openPull(options?: {
    fork?: boolean;
    base?: string;
  }): Promise<{ number: number; head: string; delivery: HttpRequest }>;
  change(pull: number, what: 'commits' | 'title' | 'base' | 'close'): Promise<HttpRequest>;
  comment(pull: number, by: 'bot' | 'stranger', body: string): Promise<unknown>;
  comments(pull: number): Promise<string[]>;
  openIssue(by: 'bot' | 'stranger', body: string): Promise<unknown>;
  closeIssues(): Promise<unknown>;
  /** Oldest first. */
  issues(): Promise<{ body: string; isOpen: boolean }[]>;
}

/** Has msw answer for a forge's API until the test ends. Nothing else may leave loopback. */
export function intercept(apiUrl: string, answer: (request: Request) => Promise<Response>) {
  const server = setupServer(
    http.all(`${apiUrl}/*`, ({ request }) => answer(request)),
    http.all(/^http:\/\/127\.0\.0\.1:/, passthrough),
  );
  server.listen({ onUnhandledRequest: 'error' });
  onTestFinished(() => server.close());
}

export function webhookRequest(headers: HttpRequest['headers'], text: string): HttpRequest {
  return { method: 'POST', path: '/webhook', headers, body: Buffer.from(text) };
}

export const someCommit = () => crypto.randomUUID().replaceAll('-', '').padEnd(40, '0');
