import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { bypass } from 'msw';
import { onTestFinished } from 'vitest';
import type { HttpRequest } from '../../../src/hub/http.ts';
import { eventually } from '../../testbed/eventually.ts';
import type { Gitea } from '../../testbed/gitea.ts';
import { listenOnLoopback } from '../../testbed/loopback.ts';
import { SECRET, someCommit, webhookRequest, type Bed } from '../bed.ts';

/** A new repository on the real server. Its deliveries are those that Gitea sends. */
export async function giteaBed({ api, createRepository, hubEnv, url }: Gitea): Promise<Bed> {
  const name = `fleet-${someCommit().slice(0, 8)}`;
  const repo = await createRepository(name, { auto_init: true });
  const deliveries: HttpRequest[] = [];
  const receiver = await listenOnLoopback(
    createServer(async (incoming, outgoing) => {
      deliveries.push(webhookRequest(incoming.headers as any, await text(incoming)));
      outgoing.end();
    }),
  );
  onTestFinished(receiver.close);
  await repo.addWebhook(`http://127.0.0.1:${receiver.port}/`, SECRET);
  const delivered = (matches: (payload: any) => boolean) =>
    eventually(() => {
      const index = deliveries.findIndex(({ body }) => matches(JSON.parse(body.toString())));
      if (index < 0) throw new Error('Gitea has not delivered it');
      return deliveries.splice(index, 1)[0];
    });

  const branches = new Set(['main']);
  async function commit(branch: string, path = repo.path, as?: 'mallory'): Promise<string> {
    const where = branches.has(branch) ? { branch } : { new_branch: branch };
    branches.add(branch);
    return (await api(`POST ${path}/contents/${someCommit()}`, { content: 'eA==', ...where }, as)).commit.sha;
  }
  async function issues() {
    const all: any[] = [];
    for (let page = 1; all.length === 3 * (page - 1); page++)
      all.push(...(await api(`GET ${repo.path}/issues?type=issues&state=all&limit=3&page=${page}`)));
    return all.sort((a, b) => a.number - b.number);
  }
  const user = (by: string) => (by === 'bot' ? 'fleet-bot' : 'mallory');

  return {
    env: { ...hubEnv, FERMATA_REPO_URL: repo.url },
    apiUrl: `${url}/api/v1`,
    serve: (request) => fetch(bypass(request)),
    pageful: 3,
    proof: 'x-hub-signature-256',
    async push(branch) {
      const made = await commit(branch);
      return { commit: made, delivery: await delivered(({ after }) => after === made) };
    },
    async openPull({ fork, base = 'main' } = {}) {
      const as = fork ? 'mallory' : undefined;
      if (fork) await api(`POST ${repo.path}/forks`, {}, as);
      if (!branches.has(base)) await api(`POST ${repo.path}/branches`, { new_branch_name: base });
      const branch = `topic-${branches.size}`;
      const head = await commit(branch, fork ? `/repos/mallory/${name}` : undefined, as);
      const request = { title: 'A change', base, head: fork ? `mallory:${branch}` : branch };
      const { number } = await api(`POST ${repo.path}/pulls`, request, as);
      return {
        number,
        head,
        delivery: await delivered((one) => one.number === number && one.action === 'opened'),
      };
    },
    async change(number, what) {
      const path = `${repo.path}/pulls/${number}`;
      if (what === 'commits') await commit((await api(`GET ${path}`)).head.ref);
      else
        await api(
          `PATCH ${path}`,
          { title: { title: 'Renamed' }, base: { base: 'main' }, close: { state: 'closed' } }[what],
        );
      const action = { commits: 'synchronized', close: 'closed', title: 'edited', base: 'edited' }[what];
      return delivered((one) => one.number === number && one.action === action);
    },
    comment: (pull, by, body) => api(`POST ${repo.path}/issues/${pull}/comments`, { body }, user(by)),
    comments: async (pull) =>
      (await api(`GET ${repo.path}/issues/${pull}/comments`)).map(({ body }: any) => body),
    openIssue: (by, body) => api(`POST ${repo.path}/issues`, { title: 'Another', body }, user(by)),
    async closeIssues() {
      for (const { number } of await issues())
        await api(`PATCH ${repo.path}/issues/${number}`, { state: 'closed' });
    },
    issues: async () => (await issues()).map(({ body, state }) => ({ body, isOpen: state === 'open' })),
  };
}
