import { PROJECT } from './fake-gitlab.ts';

// Webhook payloads, with the fields and the nulls that GitLab's docs give them.

const project = {
  id: 5,
  name: 'Fleet',
  namespace: 'Platform',
  avatar_url: null,
  path_with_namespace: PROJECT,
  default_branch: 'main',
  web_url: `https://gitlab.example/${PROJECT}`,
  git_http_url: `https://gitlab.example/${PROJECT}.git`,
  git_ssh_url: `git@gitlab.example:${PROJECT}.git`,
};
const repository = { name: 'Fleet', url: project.git_ssh_url, homepage: project.web_url };

export function pushHook(branch: string, before: string, after: string) {
  const commits = { commits: [], total_commits_count: 1, checkout_sha: after };
  return {
    object_kind: 'push',
    event_name: 'push',
    ref: `refs/heads/${branch}`,
    before,
    after,
    project_id: 5,
    project,
    repository,
    ...commits,
  };
}

export function mergeRequestHook(iid: number, attributes: object, changes: object = {}) {
  return {
    object_kind: 'merge_request',
    event_type: 'merge_request',
    user: { id: 1, username: 'someone' },
    project,
    repository,
    object_attributes: {
      id: 900 + iid,
      iid,
      target_branch: 'main',
      source_branch: 'topic',
      source_project_id: 5,
      target_project_id: 5,
      milestone_id: null,
      state: 'opened',
      title: 'A change',
      ...attributes,
    },
    labels: [],
    changes,
  };
}
