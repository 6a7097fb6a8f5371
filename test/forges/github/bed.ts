import { someCommit, type Bed } from '../bed.ts';
import { example, signedRequest } from './examples.ts';
import { FakeGitHub, TOKEN, USER } from './fake-github.ts';

export function githubBed(): Bed {
  const github = new FakeGitHub();
  const login = (by: string) => (by === 'bot' ? USER : 'mallory');
  const pullEvent = (number: number, action: string, more: object = {}) => {
    const payload = { ...example('pull_request', 'opened'), number, action, ...more };
    payload.pull_request.base.ref = github.pulls.get(number)?.base;
    return signedRequest('pull_request', JSON.stringify(payload));
  };
  return {
    env: { FERMATA_REPO_URL: 'https://github.com/acme/fleet.git', FERMATA_FORGE_TOKEN: TOKEN },
    apiUrl: 'https://api.github.com',
    serve: (request) => github.handle(request),
    pageful: 100,
    proof: 'x-hub-signature-256',
    async push(branch) {
      const after = someCommit();
      const payload = { ...example('push'), ref: `refs/heads/${branch}`, deleted: false, after };
      return { commit: after, delivery: signedRequest('push', JSON.stringify(payload)) };
    },
    async openPull({ fork, base = 'main' } = {}) {
      const [number, head] = [github.pulls.size + 1, someCommit()];
      github.pulls.set(number, { head, base, fork });
      return { number, head, delivery: pullEvent(number, 'opened') };
    },
    async change(number, what) {
      const pull = github.pulls.get(number) ?? { head: '' };
      if (what === 'base') pull.base = 'main';
      if (what === 'close') pull.state = 'closed';
      const action = { commits: 'synchronize', close: 'closed', title: 'edited', base: 'edited' }[what];
      return pullEvent(number, action, action === 'edited' ? { changes: { [what]: { from: 'old' } } } : {});
    },
    comment: async (pull, by, body) => github.addComment(pull, login(by), body),
    comments: async (pull) => github.comments.filter((one) => one.pull === pull).map(({ body }) => body),
    openIssue: async (by, body) => github.addIssue(login(by), { title: 'Another', body }),
    closeIssues: async () => github.issues.map((issue) => (issue.state = 'closed')),
    issues: async () => github.issues.map(({ body, state }) => ({ body, isOpen: state === 'open' })),
  };
}
