export const TOKEN = 'glpat-a-gitlab-token';
export const BOT = { id: 11, username: 'project_5_bot_1f3a' };
export const PROJECT = 'acme/platform/fleet';

type Route = [RegExp, (call: { ids: string[]; body: any; query: URLSearchParams }) => Response];

const refuse = (status: number, message: unknown) => Response.json({ message }, { status });
const LONGEST_TEXT = 1_000_000;

/** Offset paging: 20 to a page unless asked, and at most 100. */
function paged(items: unknown[], query: URLSearchParams): Response {
  const [size, page] = [Math.min(Number(query.get('per_page') ?? 20), 100), Number(query.get('page') ?? 1)];
  const next = page * size < items.length ? String(page + 1) : '';
  const headers = {
    'x-page': String(page),
    'x-next-page': next,
    ...(next && { link: `<https://elsewhere.example/api/v4?page=${next}>; rel="next"` }),
  };
  return Response.json(items.slice((page - 1) * size, page * size), { headers });
}

/** The part of GitLab's REST API that Fermata uses, for one project, as its docs and source describe it. */
export class FakeGitLab {
  readonly mergeRequests = new Map<
    number,
    { sha: string; target?: string; state?: string; fork?: boolean }
  >();
  /** Each list is oldest first. */
  readonly notes: any[] = [];
  readonly issues: any[] = [];
  /** Statuses, which are jobs of a pipeline. */
  readonly jobs: any[] = [];
  readonly pipelines: { id: number; sha: string; ref: string }[] = [];
  role = 40;
  scopes = ['api'];
  #lastId = 100;

  addNote(iid: number, author: object, body: string) {
    return this.#add(this.notes, { noteable_iid: iid, author, body: body.trim(), system: false });
  }

  addIssue(author: object, { title, description }: any) {
    const iid = this.issues.length + 1;
    const web_url = `https://gitlab.example/${PROJECT}/-/issues/${iid}`;
    return this.#add(this.issues, { iid, author, title, description, state: 'opened', web_url });
  }

  addPipeline(sha: string, ref: string) {
    return this.#add(this.pipelines, { sha, ref });
  }

  async handle(request: Request): Promise<Response> {
    if (request.headers.get('authorization') !== `Bearer ${TOKEN}`) return refuse(401, '401 Unauthorized');
    if (request.method !== 'GET' && !this.scopes.includes('api'))
      return Response.json({ error: 'insufficient_scope' }, { status: 403 });
    const { pathname, searchParams: query } = new URL(request.url);
    const path = pathname.replace('/api/v4', '').replace(`/projects/${encodeURIComponent(PROJECT)}`, '.');
    const body = request.method === 'GET' ? {} : await request.json();
    if ((body.body ?? body.description ?? '').length > LONGEST_TEXT)
      return refuse(400, { note: ['is too long'] });
    for (const [pattern, respond] of this.#routes) {
      const match = pattern.exec(`${request.method} ${path}`);
      if (match) return respond({ ids: match.slice(1), body, query });
    }
    return refuse(404, '404 Project Not Found');
  }

  readonly #routes: Route[] = [
    [/^GET \/user$/, () => Response.json(BOT)],
    [/^GET \/personal_access_tokens\/self$/, () => Response.json({ scopes: this.scopes })],
    [
      /^GET \.$/,
      () => {
        const permissions = { project_access: { access_level: this.role }, group_access: null };
        return Response.json({ id: 5, issues_enabled: true, permissions });
      },
    ],
    [/^GET \.\/merge_requests\/(\d+)$/, ({ ids: [iid] }) => this.#mergeRequest(Number(iid))],
    [
      /^GET \.\/merge_requests\/(\d+)\/notes$/,
      ({ ids: [iid], query }) => {
        const own = this.notes.filter(({ noteable_iid }) => noteable_iid === Number(iid));
        return paged(query.get('sort') === 'asc' ? own : own.toReversed(), query);
      },
    ],
    [
      /^POST \.\/merge_requests\/(\d+)\/notes$/,
      ({ ids: [iid], body }) => Response.json(this.addNote(Number(iid), BOT, body.body), { status: 201 }),
    ],
    [
      /^PUT \.\/merge_requests\/(\d+)\/notes\/(\d+)$/,
      ({ ids: [iid, id], body }) => {
        const note = this.notes.find((one) => one.id === Number(id) && one.noteable_iid === Number(iid));
        return note
          ? Response.json(Object.assign(note, { body: body.body.trim() }))
          : refuse(404, '404 Not found');
      },
    ],
    [
      /^GET \.\/issues$/,
      ({ query }) => {
        const listed = this.issues.filter(
          ({ state, author }) =>
            [state, null].includes(query.get('state')) &&
            [String(author.id), null].includes(query.get('author_id')),
        );
        return paged(listed.toReversed(), query);
      },
    ],
    [/^POST \.\/issues$/, ({ body }) => Response.json(this.addIssue(BOT, body), { status: 201 })],
    [
      /^PUT \.\/issues\/(\d+)$/,
      ({ ids: [iid], body: { state_event: event, title, description } }) => {
        const issue = this.issues.find((one) => one.iid === Number(iid));
        if (!issue) return refuse(404, '404 Not found');
        const state = { close: 'closed', reopen: 'opened' }[event as string] ?? issue.state;
        return Response.json(Object.assign(issue, { title, description, state }));
      },
    ],
    [
      /^GET \.\/repository\/commits\/(\w+)\/statuses$/,
      ({ ids: [sha], query }) => {
        const isAsked = (job: any) => job.sha === sha && [job.name, null].includes(query.get('name'));
        return paged(
          this.jobs.filter((job) => isAsked(job) && !job.retried),
          query,
        );
      },
    ],
    [/^POST \.\/statuses\/(\w+)$/, ({ ids: [sha], body }) => this.#setStatus(sha, body)],
  ];

  #mergeRequest(iid: number): Response {
    const found = this.mergeRequests.get(iid);
    if (!found) return refuse(404, '404 Not found');
    const { sha, target = 'main', state = 'opened', fork = false } = found;
    const projects = { source_project_id: fork ? 6 : 5, target_project_id: 5 };
    const head_pipeline =
      this.pipelines.findLast(({ ref }) => ref.startsWith(`refs/merge-requests/${iid}/`)) ?? null;
    return Response.json({
      id: 900 + iid,
      head_pipeline,
      iid,
      state,
      sha,
      target_branch: target,
      ...projects,
    });
  }

  #setStatus(sha: string, { state, name, ref, pipeline_id: id, description, target_url }: any): Response {
    if (!['pending', 'running', 'success', 'failed', 'canceled', 'skipped'].includes(state))
      return Response.json({ error: 'state does not have a valid value' }, { status: 400 });
    if (description?.length > 255) return refuse(400, { description: ['is too long'] });
    let pipeline = this.pipelines.findLast(
      (one) => one.sha === sha && one.ref === (ref ?? one.ref) && one.id === (id ?? one.id),
    );
    const isOnNoBranch = [...this.mergeRequests.values()].some((one) => one.fork && one.sha === sha);
    if (!pipeline && !ref && isOnNoBranch) return refuse(404, '404 References for commit Not Found');
    pipeline ??= this.addPipeline(sha, ref ?? 'topic');

    const namesakes = this.jobs.filter((job) => job.pipeline_id === pipeline?.id && job.name === name);
    const unfinished = namesakes.find(({ status }) => status === 'pending');
    if (unfinished && state === 'pending')
      return refuse(400, 'Cannot transition status via :enqueue from :pending');
    if (!unfinished) for (const job of namesakes) job.retried = true;
    const job =
      unfinished ?? this.#add(this.jobs, { sha, name, ref: pipeline?.ref, pipeline_id: pipeline?.id });
    return Response.json(Object.assign(job, { status: state, description, target_url }), { status: 201 });
  }

  #add(list: any[], fields: object) {
    list.push({ id: ++this.#lastId, ...fields });
    return list.at(-1);
  }
}
