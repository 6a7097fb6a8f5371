import { createVerify, generateKeyPairSync, type KeyObject } from 'node:crypto';
import { serveOnLoopback } from '../../testbed/loopback.ts';

export interface FakePull {
  head: string;
  base?: string;
  state?: 'open' | 'closed';
  fork?: boolean;
}

export interface SeenRequest {
  /** Such as `POST /repos/acme/fleet/issues`. */
  line: string;
  authorization: string;
}

/** Answers in GitHub's place, or gives nothing to let it answer. `proceed` has GitHub handle the request. */
export type Interference = (
  line: string,
  proceed: () => Response,
) => Response | undefined | Promise<Response | undefined>;

type Route = [RegExp, (call: { id: string; body: any; query: URLSearchParams; login: string }) => Response];

export const USER = 'fleet-bot';
export const APP_USER = 'fermata[bot]';
export const APP_ID = 7;
export const TOKEN = 'a-github-token';
export const INSTALLATION_TOKEN = 'an-installation-token';
/** Of a job of GitHub Actions, and of one for a fork's request. */
export const WORKFLOW_TOKEN = 'a-workflow-token';
export const READ_ONLY_TOKEN = 'a-read-only-token';
const LOGINS: Record<string, string | undefined> = {
  [TOKEN]: USER,
  [INSTALLATION_TOKEN]: APP_USER,
  [WORKFLOW_TOKEN]: 'github-actions[bot]',
  [READ_ONLY_TOKEN]: 'github-actions[bot]',
};

const refuse = (status: number, message: string) => Response.json({ message }, { status });

function pageOf<T>(items: T[], query: URLSearchParams): T[] {
  const size = Math.min(Number(query.get('per_page') ?? 30), 100);
  const start = (Number(query.get('page') ?? 1) - 1) * size;
  return items.slice(start, start + size);
}

/** The part of GitHub's REST API that Fermata uses, for one repository, with GitHub's limits on size. */
export class FakeGitHub {
  readonly pulls = new Map<number, FakePull>();
  /** Each list is oldest first, and its items are as the API gives them. */
  readonly comments: any[] = [];
  readonly statuses: any[] = [];
  readonly checkRuns: any[] = [];
  readonly issues: any[] = [];
  readonly requests: SeenRequest[] = [];
  interfere: Interference | undefined;
  /** How long an installation token lasts, in milliseconds. */
  tokenLife = 3_600_000;
  /** Of an installation token. */
  permissions: object = {
    contents: 'read',
    pull_requests: 'write',
    statuses: 'write',
    issues: 'write',
    checks: 'write',
  };
  readonly repo: string;
  #appKey: KeyObject | undefined;
  #lastId = 0;

  constructor(repo = 'acme/fleet') {
    this.repo = repo;
  }

  /** Installs an App, and gives the variables with which a hub acts as it. */
  installApp() {
    const { publicKey, privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
    this.#appKey = publicKey;
    const pem = privateKey.export({ type: 'pkcs1', format: 'pem' }).toString();
    return { FERMATA_GITHUB_APP_ID: '7', FERMATA_GITHUB_PRIVATE_KEY: pem };
  }

  addComment(pull: number, login: string, body: string) {
    return this.#add(this.comments, { pull, user: { login }, body });
  }

  addIssue(login: string, fields: { title: string; body: string }) {
    return this.#add(this.issues, { number: this.#lastId + 1, user: { login }, state: 'open', ...fields });
  }

  /** The requests that write to the repository. */
  writes(): string[] {
    return this.requests.map(({ line }) => line).filter((line) => /^(POST|PATCH) \/repos/.test(line));
  }

  /** Serves the API at the root, and under `/api/v3` as Enterprise Server does. */
  async handle(request: Request): Promise<Response> {
    const { pathname, searchParams: query } = new URL(request.url);
    const line = `${request.method} ${pathname.replace(/^\/api\/v3/, '')}`;
    const authorization = request.headers.get('authorization') ?? '';
    this.requests.push({ line, authorization });
    const text = await request.text();
    const proceed = () => this.#answer(line, authorization, query, text === '' ? {} : JSON.parse(text));
    return (await this.interfere?.(line, proceed)) ?? proceed();
  }

  #answer(line: string, authorization: string, query: URLSearchParams, body: any): Response {
    const credential = authorization.replace(/^\w+ /, '');
    const short = line.replace(` /repos/${this.repo}/`, ' ');
    if (short === 'GET installation' || line === 'POST /app/installations/42/access_tokens') {
      if (!this.#isAppJwt(credential)) return refuse(401, 'A JSON web token could not be decoded');
      if (short === 'GET installation') return Response.json({ id: 42, app_id: 7, app_slug: 'fermata' });
      const expiry = new Date(Date.now() + this.tokenLife).toISOString();
      return Response.json(
        { token: INSTALLATION_TOKEN, expires_at: expiry, permissions: this.permissions },
        { status: 201 },
      );
    }
    const login = LOGINS[credential];
    if (login === undefined) return refuse(401, 'Bad credentials');
    if (credential === READ_ONLY_TOKEN && !line.startsWith('GET '))
      return refuse(403, 'Resource not accessible by integration');
    if (body.body?.length > 65_536) return refuse(422, 'Body is too long');
    if (login === USER && line.includes('check-runs')) return refuse(403, 'Authenticate as a GitHub App');
    for (const [pattern, respond] of this.#routes) {
      const match = pattern.exec(short);
      if (match) return respond({ id: match[1] ?? '', body, query, login });
    }
    return refuse(404, 'Not Found');
  }

  readonly #routes: Route[] = [
    [/^GET \/user$/, ({ login }) => (login === USER ? Response.json({ login }) : refuse(403, 'Not a user'))],
    [
      /^GET \/repos\/acme\/fleet$/,
      () =>
        Response.json(
          { private: true, permissions: { push: true } },
          { headers: { 'x-oauth-scopes': 'repo' } },
        ),
    ],
    [/^GET pulls\/(\d+)$/, ({ id }) => this.#pull(Number(id))],
    [
      /^GET issues\/(\d+)\/comments$/,
      ({ id, query }) => {
        const own = this.comments.filter(({ pull }) => pull === Number(id));
        return Response.json(pageOf(own, query));
      },
    ],
    [
      /^POST issues\/(\d+)\/comments$/,
      ({ id, body, login }) => Response.json(this.addComment(Number(id), login, body.body), { status: 201 }),
    ],
    [/^PATCH issues\/comments\/(\d+)$/, ({ id, body }) => this.#edit(this.comments, id, body)],
    [
      /^GET issues$/,
      ({ query }) => {
        const listed = this.issues.filter(
          ({ state, user }) =>
            [state, 'all'].includes(query.get('state') ?? 'open') &&
            [user.login, null].includes(query.get('creator')),
        );
        return Response.json(pageOf(listed.toReversed(), query));
      },
    ],
    [/^POST issues$/, ({ body, login }) => Response.json(this.addIssue(login, body), { status: 201 })],
    [/^PATCH issues\/(\d+)$/, ({ id, body }) => this.#edit(this.issues, id, body)],
    [
      /^GET commits\/(\w+)\/statuses$/,
      ({ id, query }) =>
        Response.json(pageOf(this.statuses.filter(({ sha }) => sha === id).reverse(), query)),
    ],
    [
      /^POST statuses\/(\w+)$/,
      ({ id, body, login }) =>
        body.description.length > 140 || /[\u{10000}-\u{10ffff}]/u.test(body.description)
          ? refuse(422, 'Description is invalid')
          : Response.json(this.#add(this.statuses, { sha: id, creator: { login }, ...body }), {
              status: 201,
            }),
    ],
    [
      /^GET commits\/(\w+)\/check-runs$/,
      ({ id, query }) => {
        const runs = this.checkRuns.filter(
          (run) =>
            run.head_sha === id &&
            run.name === query.get('check_name') &&
            String(run.app.id) === (query.get('app_id') ?? String(run.app.id)),
        );
        return Response.json({ check_runs: query.get('filter') === 'all' ? runs : runs.slice(-1) });
      },
    ],
    [
      /^POST check-runs$/,
      ({ body }) =>
        Buffer.byteLength(body.output.summary) > 65_535 || body.output.annotations?.length > 50
          ? refuse(422, 'Output is too large')
          : Response.json(this.#add(this.checkRuns, { ...body, app: { id: APP_ID } }), { status: 201 }),
    ],
  ];

  #pull(number: number): Response {
    const pull = this.pulls.get(number);
    if (!pull) return refuse(404, 'Not Found');
    const { head, base = 'main', state = 'open', fork = false } = pull;
    return Response.json({
      number,
      state,
      head: { sha: head, repo: { id: fork ? 2 : 1 } },
      base: { ref: base, repo: { id: 1 } },
    });
  }

  #add(list: any[], fields: object) {
    const id = ++this.#lastId;
    list.push({ id, html_url: `https://github.example/${this.repo}/${id}`, ...fields });
    return list.at(-1);
  }

  #edit(list: any[], id: string, fields: object): Response {
    const found = list.find((item) => item.id === Number(id));
    return found ? Response.json(Object.assign(found, fields)) : refuse(404, 'Not Found');
  }

  #isAppJwt(jwt: string): boolean {
    const [header, claims, signature = ''] = jwt.split('.');
    const verifier = createVerify('RSA-SHA256').update(`${header}.${claims}`);
    return this.#appKey !== undefined && verifier.verify(this.#appKey, signature, 'base64url');
  }
}

/** Serves a fake on loopback, for a hub in another process. `env` makes that hub use it, with a token. */
export async function startFakeGitHub(github = new FakeGitHub()) {
  const { url, close } = await serveOnLoopback((request) => github.handle(request));
  return { github, url, close, env: { FERMATA_GITHUB_API_URL: url, FERMATA_GITHUB_TOKEN: TOKEN } };
}

/** The least of a `pull_request` event that a hub acts on. */
export function pullRequestPayload(number: number, action = 'opened', repo = 'acme/fleet', base = 'main') {
  return { action, number, pull_request: { base: { ref: base } }, repository: { full_name: repo } };
}
