import type { Timing } from '../../../src/forges/route.ts';
import { intercept } from '../bed.ts';
import { FakeGitHub } from './fake-github.ts';

/** Pauses take a hundredth of their time, and writes are not spaced. */
export const QUICK: Timing = {
  timeout: 15_000,
  second: 10,
  spacing: { key: () => ({ schedule: async () => undefined }) },
};

export function interceptGitHub(apiUrl: string, repo?: string): FakeGitHub {
  const github = new FakeGitHub(repo);
  intercept(apiUrl, (request) => github.handle(request));
  return github;
}

/** Gives these answers to the first requests that match. With `done`, GitHub has acted all the same. */
export function failFirst(github: FakeGitHub, pattern: RegExp, answers: Response[], { done = false } = {}) {
  github.interfere = (line, proceed) => {
    const answer = pattern.test(line) ? answers.shift() : undefined;
    if (answer && done) proceed();
    return answer;
  };
}

export const badGateway = () => new Response('<html>Bad gateway</html>', { status: 502 });
export const rateLimit = (
  seconds: number,
  status = 403,
  message = 'You have exceeded a secondary rate limit',
) => Response.json({ message }, { status, headers: { 'retry-after': String(seconds) } });
