import { variableLines, workflowName, type WorkflowTemplate } from '../workflow.ts';

const MAIN_FILE = '.gitlab-ci.yml';

/** It has only jobs, so a pipeline that exists can include it. */
export const GITLAB_WORKFLOW: WorkflowTemplate = {
  source: {
    pattern: /^[\w$][\w$./:@-]*$/,
    form: 'REGISTRY/NAME:TAG',
    of: () => '$CI_REGISTRY/$CI_PROJECT_ROOT_NAMESPACE/fermata:latest',
  },
  write(request) {
    const { branch, source } = request;
    const name = workflowName(request);
    const path = request.has(MAIN_FILE) ? `.gitlab/${name}.yml` : MAIN_FILE;
    const text = `# Plans each merge request, rolls out each push, and on a pipeline schedule sweeps for drift.
.${name}:
  image:
    name: '${source}'
    entrypoint: ['']
  variables:
    GIT_DEPTH: '0'
${variableLines(request, '    ')}
  before_script: []
  script:
    - fermata ci --summary fermata.md
  artifacts:
    when: always
    expose_as: ${name} summary
    paths: [fermata.md]
    expire_in: 30 days

# It gets no cluster's credentials, and no key: those are protected variables of the environment below.
${name}-plan:
  extends: .${name}
  stage: test
  timeout: 20m
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_TARGET_BRANCH_NAME == "${branch}"

${name}-rollout:
  extends: .${name}
  stage: deploy
  timeout: 2h
  environment:
    name: fleet
    action: access
  # One at a time. Each goes to the branch's head, so their order does not matter.
  resource_group: ${name}-${branch}
  rules:
    - if: $CI_COMMIT_BRANCH == "${branch}"
`;
    return {
      path,
      text,
      steps: [
        ...(path === MAIN_FILE
          ? []
          : [
              `In ${MAIN_FILE}, add: include: [{local: ${path}}]. Its stages must have test and deploy.`,
              'Have your other jobs run in merge request pipelines too: where there is one, only that must succeed for a merge.',
            ]),
        `Check that ${source} is your build of Fermata's image, and pin it to a digest. Name another with --from.`,
        "For plan comments, set FERMATA_FORGE_TOKEN, masked and not protected, to a Developer's token with the scope api.",
        "For rollouts, give the environment fleet protected variables: the file KUBECONFIG, and a Maintainer's FERMATA_FORGE_TOKEN.",
        `For sweeps, add a pipeline schedule on ${branch}.`,
      ],
    };
  },
};
