import { SECRET, someCommit, webhookRequest, type Bed } from '../bed.ts';
import { BOT, FakeGitLab, PROJECT, TOKEN } from './fake-gitlab.ts';
import { mergeRequestHook, pushHook } from './payloads.ts';

export function gitlabDelivery(event: string, payload: object) {
  const headers = {
    'x-gitlab-event': event,
    'x-gitlab-token': SECRET,
    'x-gitlab-event-uuid': crypto.randomUUID(),
  };
  return webhookRequest(headers, JSON.stringify(payload));
}

export function gitlabBed(gitlab = new FakeGitLab()): Bed {
  const author = (by: string) => (by === 'bot' ? BOT : { id: 66, username: 'mallory' });
  const hook = (iid: number, attributes: object, changes?: object) => {
    const target_branch = gitlab.mergeRequests.get(iid)?.target;
    return gitlabDelivery(
      'Merge Request Hook',
      mergeRequestHook(iid, { target_branch, ...attributes }, changes),
    );
  };
  return {
    env: {
      FERMATA_FORGE: 'gitlab',
      FERMATA_REPO_URL: `https://gitlab.example/${PROJECT}.git`,
      FERMATA_FORGE_TOKEN: TOKEN,
    },
    apiUrl: 'https://gitlab.example/api/v4',
    serve: (request) => gitlab.handle(request),
    pageful: 100,
    proof: 'x-gitlab-token',
    async push(branch) {
      const commit = someCommit();
      return { commit, delivery: gitlabDelivery('Push Hook', pushHook(branch, someCommit(), commit)) };
    },
    async openPull({ fork, base = 'main' } = {}) {
      const [number, head] = [gitlab.mergeRequests.size + 1, someCommit()];
      gitlab.mergeRequests.set(number, { sha: head, target: base, fork });
      return { number, head, delivery: hook(number, { action: 'open' }) };
    },
    async change(iid, what) {
      const request = gitlab.mergeRequests.get(iid) ?? { sha: '' };
      if (what === 'base') request.target = 'main';
      if (what === 'close') request.state = 'closed';
      if (what === 'close') return hook(iid, { action: 'close' });
      if (what === 'commits') return hook(iid, { action: 'update', oldrev: request.sha });
      const field = what === 'base' ? 'target_branch' : what;
      return hook(iid, { action: 'update' }, { [field]: { previous: 'old', current: 'main' } });
    },
    comment: async (iid, by, body) => gitlab.addNote(iid, author(by), body),
    comments: async (iid) => gitlab.notes.filter((one) => one.noteable_iid === iid).map(({ body }) => body),
    openIssue: async (by, description) => gitlab.addIssue(author(by), { title: 'Another', description }),
    closeIssues: async () => gitlab.issues.map((issue) => (issue.state = 'closed')),
    issues: async () =>
      gitlab.issues.map(({ description, state }) => ({ body: description, isOpen: state === 'opened' })),
  };
}
