import * as z from 'zod';

import { commitHash } from '../events.ts';
import type { Forge, ForgeApi, Post, PostedIssue, PullRequest, Rights } from '../forge.ts';
import { Requests } from '../requests.ts';
import type { Route } from '../route.ts';
import { createClient, PAGE, pageOf, type Client } from './client.ts';
import { statusesOf } from './statuses.ts';

const userSchema = z.object({ id: z.int(), username: z.string() });
type User = z.output<typeof userSchema>;

const mergeRequestSchema = z
  .object({
    iid: z.int(),
    state: z.string(),
    sha: commitHash,
    target_branch: z.string(),
    // A fork that was deleted has no id.
    source_project_id: z.int().nullable(),
    target_project_id: z.int(),
    head_pipeline: z.object({ ref: z.string() }).nullish(),
  })
  .transform(
    ({ iid, state, sha, target_branch: base, head_pipeline: pipeline, ...projects }): PullRequest => {
      const isFork = projects.source_project_id !== projects.target_project_id;
      // Where pipelines run on the merged result, a status on the branch would start one that takes their place.
      const isMerged = /^refs\/merge-requests\/\d+\/(merge|train)$/.test(pipeline?.ref ?? '');
      const ref = isFork || isMerged ? `refs/merge-requests/${iid}/head` : undefined;
      return { isOpen: state === 'opened', head: sha, base, isFork, ref };
    },
  );

const authored = z.object({ author: z.object({ id: z.int() }).nullish() });
const note = authored.extend({ id: z.int(), body: z.string() });
const issue = authored.extend({
  iid: z.int(),
  web_url: z.string(),
  title: z.string(),
  description: z.string().nullable(),
});

export function gitlab(route: Route, project: string, token: string): Forge {
  let user: User | undefined;

  const api = (signal: AbortSignal): ForgeApi => {
    const [client, requests] = [createClient(route, token, signal), new Requests(route, signal)];
    const { notes, issues, mergeRequests, users } = client;
    const self = async (): Promise<User> =>
      (user ??= await requests.call("read the token's owner", userSchema, () => users.showCurrentUser()));
    const noteSchema = async (pull: number): Promise<z.ZodType<Post>> => {
      const own = await self();
      const page = `${route.apiUrl.replace(/\/api\/v4$/, '')}/${project}/-/merge_requests/${pull}`;
      return note.transform(({ id, body, author }) => ({
        id,
        body,
        url: `${page}#note_${id}`,
        isOwn: author?.id === own.id,
      }));
    };
    const issueSchema = async (): Promise<z.ZodType<PostedIssue>> => {
      const own = await self();
      return issue.transform(({ iid: id, web_url: url, title, description, author }) => ({
        id,
        url,
        title,
        body: description ?? '',
        isOwn: author?.id === own.id,
      }));
    };

    return {
      requests,
      readPull: (number) =>
        requests.call(`read !${number}`, mergeRequestSchema, () => mergeRequests.show(project, number)),

      async *listComments(pull) {
        yield* requests.list(`list the comments of !${pull}`, await noteSchema(pull), PAGE, (page) =>
          notes.all(project, pull, { sort: 'asc', orderBy: 'created_at', ...pageOf(page) }),
        );
      },
      createComment: async (pull, body) =>
        requests.callOnce(`comment on !${pull}`, await noteSchema(pull), () =>
          notes.create(project, pull, body),
        ),
      async editComment(pull, id, body) {
        await requests.call(`edit the comment on !${pull}`, note, () =>
          notes.edit(project, pull, id, { body }),
        );
      },

      async *listIssues(state) {
        const query = { projectId: project, authorId: (await self()).id };
        yield* requests.list('list the issues', await issueSchema(), PAGE, (page) =>
          issues.all({ ...query, state: state === 'open' ? 'opened' : 'closed', ...pageOf(page) }),
        );
      },
      createIssue: async (title, description) =>
        requests.callOnce('open the drift issue', await issueSchema(), () =>
          issues.create(project, title, { description }),
        ),
      async editIssue(id, { title, body: description, state }) {
        const stateEvent = state === 'open' ? 'reopen' : 'close';
        await requests.call(`edit issue #${id}`, issue, () =>
          issues.edit(project, id, { title, description, stateEvent }),
        );
      },

      ...statusesOf(client, requests, project),
      readRights: async () => ({
        login: (await self()).username,
        ...(await readRights(client, requests, project)),
      }),
    };
  };
  return { token: () => Promise.resolve(token), api };
}

const DEVELOPER = 30;
const MAINTAINER = 40;
const access = z.object({ access_level: z.int() }).nullish();
const projectSchema = z.object({
  issues_enabled: z.boolean().optional(),
  permissions: z.object({ project_access: access, group_access: access }),
});

async function readRights(
  { projects, tokens }: Client,
  requests: Requests,
  project: string,
): Promise<Omit<Rights, 'login'>> {
  const { permissions, issues_enabled: hasIssues = true } = await requests.call(
    'read the project',
    projectSchema,
    () => projects.show(project),
  );
  const { scopes } = await requests.call(
    "read the token's scopes",
    z.object({ scopes: z.array(z.string()) }),
    () => tokens.show(),
  );
  const role = Math.max(...Object.values(permissions).map((one) => one?.access_level ?? 0), 0);
  return {
    lacking: [
      ...(scopes.includes('api') ? [] : ['the scope api']),
      ...(role >= DEVELOPER ? [] : ['the role Developer']),
      ...(hasIssues ? [] : ["the project's issues, which are turned off"]),
    ],
    unknown:
      role >= MAINTAINER
        ? undefined
        : 'a Developer sets statuses on a protected branch only if allowed to merge there',
  };
}
