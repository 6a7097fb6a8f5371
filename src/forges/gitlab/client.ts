import {
  Commits,
  Issues,
  MergeRequestNotes,
  MergeRequests,
  PersonalAccessTokens,
  Projects,
  Users,
} from '@gitbeaker/core';
import { createRequesterFn, type RequestOptions, type ResponseBodyTypes } from '@gitbeaker/requester-utils';

import { fetchJson, type Route } from '../route.ts';

export const PAGE = 100;

export function pageOf(page: number): { page: number; perPage: number } {
  return { page, perPage: PAGE };
}

export interface Client {
  readonly commits: Commits;
  readonly issues: Issues;
  readonly notes: MergeRequestNotes;
  readonly mergeRequests: MergeRequests;
  readonly tokens: PersonalAccessTokens;
  readonly projects: Projects;
  readonly users: Users;
}

/** Gitbeaker on Fermata's own way out. Its usual transport repeats a create after a 502, which may post twice. */
export function createClient(route: Route, token: string, signal: AbortSignal): Client {
  const requesterFn = createRequesterFn(
    (_resource, request) => Promise.resolve(request),
    async (endpoint, { method = 'GET', prefixUrl = '', searchParams, body }: RequestOptions = {}) => {
      const folder = prefixUrl.replace(/^\/api\/v4|\/$/g, '');
      const path = `${folder}/${endpoint}${searchParams ? `?${searchParams}` : ''}`;
      const request = { method, path, authorization: `Bearer ${token}`, body: body as string | undefined };
      return {
        body: (await fetchJson(route, request, signal)) as ResponseBodyTypes,
        headers: {},
        status: 200,
      };
    },
  );
  const options = { host: '', requesterFn, queryTimeout: null, rateLimits: {} };
  return {
    commits: new Commits(options),
    issues: new Issues(options),
    notes: new MergeRequestNotes(options),
    mergeRequests: new MergeRequests(options),
    tokens: new PersonalAccessTokens(options),
    projects: new Projects(options),
    users: new Users(options),
  };
}
