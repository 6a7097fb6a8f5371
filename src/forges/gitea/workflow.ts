import { ACTION_SOURCE, actionsWorkflow, CHECKOUT } from '../github/workflow.ts';
import { workflowName, type WorkflowTemplate } from '../workflow.ts';

/** A server reads only the first of these that exists, so a new one would turn the other workflows off. */
const FOLDERS = ['.forgejo/workflows', '.gitea/workflows', '.github/workflows'];

export const GITEA_WORKFLOW: WorkflowTemplate = {
  source: ACTION_SOURCE,
  write(request) {
    const [repository = '', ref = ''] = request.source.split('@');
    const rights = (more: string): string => `    permissions:
      contents: write # on Gitea, a status takes that
      ${more}
`;
    return {
      path: `${FOLDERS.find(request.has) ?? '.gitea/workflows'}/${workflowName(request)}.yml`,
      text: actionsWorkflow(request, {
        triggers: '',
        planRights: rights("pull-requests: write # the plan's comment"),
        rolloutRights: rights('issues: write # the drift issue'),
        action: `      # From this server. A bare name under uses would be looked for on GitHub.
      - uses: ${CHECKOUT}
        with:
          repository: '${repository}'
          ref: '${ref}'
          path: .fermata
          persist-credentials: false
      - uses: ./.fermata
`,
        rolloutInputs: "          cache: false # a pull request's job may have written to the runner's\n",
      }),
      steps: [
        `Check that ${request.source} is a public copy of Fermata on your server, and pin it to a commit. Name another with --from.`,
        'For rollouts, give the repository the secret KUBECONFIG. Whoever may push a branch can read it.',
      ],
    };
  },
};
