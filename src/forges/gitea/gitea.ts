import * as z from 'zod';

import type { Forge, ForgeApi, Rights } from '../forge.ts';
import { commentSchema, issueSchema, pullSchema, userSchema, type IsOwn } from '../github/payloads.ts';
import { findIn, Requests } from '../requests.ts';
import { fetchJson, type Route } from '../route.ts';

const statusSchema = z.object({
  context: z.string(),
  // It also has `warning` and `skipped`, which Fermata never sets.
  status: z.enum(['pending', 'success', 'failure', 'error']).catch('error'),
  description: z.string(),
});
const combinedSchema = z.object({ statuses: z.array(z.unknown()).nullable() });
const repositorySchema = z.object({ has_issues: z.boolean(), permissions: z.object({ push: z.boolean() }) });

/** Gitea, and Forgejo. */
export function gitea(route: Route, repoName: string, token: string): Forge {
  const repo = `/repos/${repoName}`;
  let login: string | undefined;

  const api = (signal: AbortSignal): ForgeApi => {
    const requests = new Requests(route, signal);
    const send = (method: string, path: string, body?: object): Promise<unknown> =>
      fetchJson(
        route,
        { method, path, authorization: `token ${token}`, body: body && JSON.stringify(body) },
        signal,
      );
    const get = <T>(doing: string, schema: z.ZodType<T>, path: string): Promise<T> =>
      requests.call(doing, schema, () => send('GET', path));
    // Each server has its own largest page, so only an empty one ends a list.
    const list = <T>(
      doing: string,
      item: z.ZodType<T>,
      page: (query: string) => Promise<unknown>,
    ): AsyncGenerator<T> => requests.list(doing, item, 1, (number) => page(`limit=50&page=${number}`));
    const ownLogin = async (): Promise<string> =>
      (login ??= (await get("read the token's owner", userSchema, '/user')).login);
    const isOwn = async (): Promise<IsOwn> => {
      const own = await ownLogin();
      return (author) => author === own;
    };

    return {
      requests,
      readPull: (number) => get(`read #${number}`, pullSchema, `${repo}/pulls/${number}`),

      // This list has no pages.
      async *listComments(pull) {
        const comments = z.array(commentSchema(await isOwn()));
        yield* await get(`list the comments of #${pull}`, comments, `${repo}/issues/${pull}/comments`);
      },
      createComment: async (pull, body) =>
        requests.callOnce(`comment on #${pull}`, commentSchema(await isOwn()), () =>
          send('POST', `${repo}/issues/${pull}/comments`, { body }),
        ),
      async editComment(pull, id, body) {
        await requests.call(`edit the comment on #${pull}`, commentSchema(await isOwn()), () =>
          send('PATCH', `${repo}/issues/comments/${id}`, { body }),
        );
      },

      // `created_by` would answer 404 for the login of a workflow's token.
      async *listIssues(state) {
        yield* list('list the issues', issueSchema(await isOwn()), (page) =>
          send('GET', `${repo}/issues?type=issues&state=${state}&${page}`),
        );
      },
      createIssue: async (title, body) =>
        requests.callOnce('open the drift issue', issueSchema(await isOwn()), () =>
          send('POST', `${repo}/issues`, { title, body }),
        ),
      async editIssue(id, change) {
        await requests.call(`edit issue #${id}`, issueSchema(await isOwn()), () =>
          send('PATCH', `${repo}/issues/${id}`, change),
        );
      },

      async readStatus({ commit, name }) {
        const newestOfEach = list(
          `read the status of ${commit.slice(0, 7)}`,
          statusSchema,
          async (page) =>
            combinedSchema.parse(await send('GET', `${repo}/commits/${commit}/status?${page}`)).statuses ??
            [],
        );
        const last = await findIn(newestOfEach, ({ context }) => context === name);
        return last && { state: last.status, description: last.description };
      },
      async createStatus({ commit, name: context }, { state, description, url }) {
        await requests.callOnce(`set the status of ${commit.slice(0, 7)}`, statusSchema, () =>
          send('POST', `${repo}/statuses/${commit}`, { context, state, description, target_url: url }),
        );
      },

      async readRights(): Promise<Rights> {
        const { has_issues: hasIssues, permissions } = await get(
          'read the repository',
          repositorySchema,
          repo,
        );
        if (hasIssues) await get('list the issues', z.array(z.unknown()), `${repo}/issues?limit=1`);
        return {
          login: await ownLogin(),
          lacking: [
            ...(permissions.push ? [] : ['write access for its account']),
            ...(hasIssues ? [] : ["the repository's issues, which are turned off"]),
          ],
          unknown: "Gitea does not tell what a token's scopes may write",
        };
      },
    };
  };
  return { token: () => Promise.resolve(token), api };
}
