import * as z from 'zod';

import type { Forge, ForgeApi } from '../forge.ts';
import type { AppLogin } from '../login.ts';
import { findIn, Requests } from '../requests.ts';
import type { Route } from '../route.ts';
import { checkRunsOf } from './checks.ts';
import { Installation } from './installation.ts';
import { createOctokit } from './octokit.ts';
import { commentSchema, issueSchema, pullSchema, type IsOwn } from './payloads.ts';
import { readRights } from './rights.ts';
import { call, readOwnLogin, type Send, type Session } from './session.ts';

const PAGE = 100;
const statusSchema = z.object({
  context: z.string(),
  state: z.enum(['pending', 'success', 'failure', 'error']),
  description: z.string().nullable(),
});

export function github(route: Route, repoName: string, login: string | AppLogin): Forge {
  const [owner = '', repo = ''] = repoName.split('/');
  const access = typeof login === 'string' ? login : new Installation(route, { owner, repo }, login);
  const installation = typeof access === 'string' ? undefined : access;
  const token = async (): Promise<string> =>
    typeof access === 'string' ? access : (await access.grant()).token;
  let known: { login: string | undefined } | undefined;

  const api = (signal: AbortSignal): ForgeApi => {
    const send = async (request: Send): Promise<unknown> => {
      const [octokit, authorization] = [createOctokit(route, signal), `token ${await token()}`];
      octokit.hook.before('request', ({ headers }) => void (headers.authorization = authorization));
      octokit.hook.error('request', (error) => {
        if ('status' in error && error.status === 401) installation?.forget();
        throw error;
      });
      return (await request(octokit.rest, { owner, repo })).data;
    };
    const session = { requests: new Requests(route, signal), installation, send };
    return apiOf(session, async () => (known ??= { login: await readOwnLogin(session) }).login);
  };
  return { token, api };
}

function apiOf(session: Session, ownLogin: () => Promise<string | undefined>): ForgeApi {
  const { requests, send } = session;
  const isOwn = async (): Promise<IsOwn> => {
    const own = await ownLogin();
    // Only an App's login has brackets.
    return (login) => (own === undefined ? login.endsWith('[bot]') : login === own);
  };
  const list = <T>(doing: string, item: z.ZodType<T>, request: Send): AsyncGenerator<T> =>
    requests.list(doing, item, PAGE, (page) =>
      send((rest, repo) => request(rest, { ...repo, per_page: PAGE, page })),
    );
  const create = <T>(doing: string, schema: z.ZodType<T>, request: Send): Promise<T> =>
    requests.callOnce(doing, schema, () => send(request));

  return {
    requests,
    readPull: (number) =>
      call(session, `read #${number}`, pullSchema, (rest, repo) =>
        rest.pulls.get({ ...repo, pull_number: number }),
      ),

    async *listComments(pull) {
      yield* list(`list the comments of #${pull}`, commentSchema(await isOwn()), (rest, repo) =>
        rest.issues.listComments({ ...repo, issue_number: pull }),
      );
    },
    createComment: async (pull, body) =>
      create(`comment on #${pull}`, commentSchema(await isOwn()), (rest, repo) =>
        rest.issues.createComment({ ...repo, issue_number: pull, body }),
      ),
    async editComment(pull, id, body) {
      await call(session, `edit the comment on #${pull}`, commentSchema(await isOwn()), (rest, repo) =>
        rest.issues.updateComment({ ...repo, comment_id: id, body }),
      );
    },

    async *listIssues(state) {
      const creator = await ownLogin();
      yield* list('list the issues', issueSchema(await isOwn()), (rest, repo) =>
        rest.issues.listForRepo({ ...repo, creator, state, sort: 'updated' }),
      );
    },
    createIssue: async (title, body) =>
      create('open the drift issue', issueSchema(await isOwn()), (rest, repo) =>
        rest.issues.create({ ...repo, title, body }),
      ),
    async editIssue(id, change) {
      await call(session, `edit issue #${id}`, issueSchema(await isOwn()), (rest, repo) =>
        rest.issues.update({ ...repo, issue_number: id, ...change }),
      );
    },

    async readStatus({ commit, name }) {
      const newestFirst = list(`read the status of ${commit.slice(0, 7)}`, statusSchema, (rest, repo) =>
        rest.repos.listCommitStatusesForRef({ ...repo, ref: commit }),
      );
      const last = await findIn(newestFirst, ({ context }) => context === name);
      return last && { state: last.state, description: last.description ?? '' };
    },
    async createStatus({ commit: sha, name: context }, { state, description, url }) {
      await create(`set the status of ${sha.slice(0, 7)}`, statusSchema, (rest, repo) =>
        rest.repos.createCommitStatus({ ...repo, sha, context, state, description, target_url: url }),
      );
    },
    checkRuns: session.installation && checkRunsOf(session),

    readRights: () => readRights(session),
  };
}
