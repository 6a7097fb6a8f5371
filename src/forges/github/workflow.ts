import { planCheckName, rolloutCheckName } from '../names.ts';
import { variableLines, workflowName, type WorkflowRequest, type WorkflowTemplate } from '../workflow.ts';

export const CHECKOUT = 'actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1';

export const ACTION_SOURCE: WorkflowTemplate['source'] = {
  pattern: /^[\w.-]+\/[\w.-]+@\w[\w./-]*$/,
  form: 'OWNER/NAME@REF',
  of: (owner) => `${owner}/fermata@main`,
};

/** What differs between the Actions of GitHub and Gitea. Each text is whole lines. */
export interface Dialect {
  readonly triggers: string;
  readonly planRights: string;
  readonly rolloutRights: string;
  /** Up to the `uses` of the action. */
  readonly action: string;
  readonly rolloutInputs: string;
}

export function actionsWorkflow(request: WorkflowRequest, dialect: Dialect): string {
  const [name, branches] = [workflowName(request), `branches: ['${request.branch}']`];
  const steps = `    steps:
      - uses: ${CHECKOUT}
        with:
          fetch-depth: 0
          persist-credentials: false
${dialect.action}`;
  return `# Plans each pull request, rolls out each push, and sweeps for drift.
name: ${name}

on:
  push:
    ${branches}
  pull_request:
    ${branches}
${dialect.triggers}  schedule: # runs only on the default branch
    - cron: '17 * * * *'
  workflow_dispatch:

permissions: {}

env:
${variableLines(request, '  ')}

jobs:
  # It gets no cluster's credentials, and no key.
  plan:
    if: github.event_name == 'pull_request' || github.event_name == 'merge_group'
    runs-on: ubuntu-latest
    timeout-minutes: 20
${dialect.planRights}    concurrency:
      group: ${name}-plan-\${{ github.ref }}
      cancel-in-progress: true
${steps}
  rollout:
    if: github.event_name == 'push' || github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    timeout-minutes: 120
${dialect.rolloutRights}    # One at a time. Each goes to the branch's head, so their order does not matter.
    concurrency:
      group: ${name}-rollout-\${{ github.ref }}
      cancel-in-progress: false
${steps}        with:
          kubeconfig: \${{ secrets.KUBECONFIG }}
${dialect.rolloutInputs}        env:
          SOPS_AGE_KEY: \${{ secrets.SOPS_AGE_KEY }}
`;
}

export const GITHUB_WORKFLOW: WorkflowTemplate = {
  source: ACTION_SOURCE,
  write: (request) => ({
    path: `.github/workflows/${workflowName(request)}.yml`,
    text: actionsWorkflow(request, {
      triggers: '  merge_group:\n',
      planRights: `    permissions:
      contents: read
      pull-requests: write # the plan's comment
      statuses: write # ${planCheckName(request)}
`,
      rolloutRights: `    # Limit it to ${request.branch} in the repository's settings, and keep the secrets in it.
    environment: fleet
    permissions:
      contents: read
      issues: write # the drift issue
      statuses: write # ${rolloutCheckName(request)}
`,
      action: `      - uses: ${request.source}\n`,
      rolloutInputs: '',
    }),
    steps: [
      `Check that ${request.source} is a copy of Fermata that you trust, and pin it to a commit. Name another with --from.`,
      `For rollouts, create the environment fleet, limit it to ${request.branch}, and give it the secret KUBECONFIG.`,
    ],
  }),
};
