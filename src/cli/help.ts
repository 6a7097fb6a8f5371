/** What follows the options in `--help`, by command. */
export const HELP: Readonly<Record<string, string>> & { readonly program: string } = {
  program: `
Exit codes:
  0  done
  1  something failed, is blocked or is held
  2  bad usage, or an invalid repository
  3  with --exit-code: changes are planned, or drift is left

Variables:
  KUBECONFIG, SOPS_*          as usual
  HTTPS_PROXY, NO_PROXY       as for kubectl and helm
  SSL_CERT_FILE, SSL_CERT_DIR as for kubectl and helm
  FERMATA_HELM, FERMATA_SOPS, FERMATA_KUSTOMIZE, FERMATA_HELMFILE
                              the programs to run, if they are not on PATH
  FERMATA_SSH_KEY, FERMATA_SSH_KNOWN_HOSTS
                              for git over SSH, in place of the ssh program
  FERMATA_SECRETS_DIR         a folder with one file for each named secret
  FERMATA_SECRET_NAME         the named secret NAME, in capitals and with _ for -
  FERMATA_CACHE_DIR           where downloads are kept (default: ~/.cache/fermata)
  FERMATA_FORGE_TOKEN         the login for --repo URL`,
  init: `
In a folder that has a fleet, --ci writes only the workflow.

Examples:
  fermata init my-fleet --context staging
  fermata init --ci github --from acme/fermata@main
  fermata init --ci gitlab --from registry.example.com/acme/fermata:latest`,
  ci: `
A push rolls out the branch's head. A pull or merge request, or a merge group, gets a plan. A schedule, or a run
by hand, sweeps. It runs on GitHub Actions, GitLab CI and Gitea Actions; fermata init --ci writes the workflow.

Variables, beside the runner's own:
  FERMATA_BRANCH            default: main
  FERMATA_REPO_PATH         as --path
  FERMATA_REPO_URL          where the branch is (default: the checkout's origin)
  FERMATA_FORGE_TOKEN       for statuses and comments (default: GITHUB_TOKEN)`,
  import: `
It exits with 1 if anything could not be converted, and says what to do about each. Encrypted files are copied as they are.

Examples:
  fermata import flux ../fleet-infra --out fleet
  fermata import helmfile helmfile.yaml.gotmpl --environment prod --out fleet
  fermata import argocd ../apps --out fleet --output json`,
  validate: `
Examples:
  fermata validate
  fermata validate --ref origin/main --output json`,
  lock: `
It adds what is missing and drops what is unused. A name is that of a chart or a release, or an address or its last part.

Examples:
  fermata lock
  fermata lock --update
  fermata lock --update ingress policies`,
  doctor: `
Examples:
  fermata doctor
  fermata doctor --cluster prod-eu --output json`,
  render: `
Examples:
  fermata render --cluster prod-eu
  fermata render --cluster prod-eu --ref v1.4.0 --output json`,
  plan: `
Examples:
  fermata plan                          what the working tree changes
  fermata plan --base origin/main --output markdown
  fermata plan --live --cluster prod-eu   what a pass would do there now`,
  apply: `
Only what is committed is applied.

Examples:
  fermata apply
  fermata apply --selector env=staging
  fermata apply --cluster prod-eu --allow-uninstalls
  fermata apply --wait-stages`,
  takeover: `
Nothing that git lists is deleted or installed again. If it is cut short, run it again.

Examples:
  fermata takeover --dry-run
  fermata takeover --cluster staging
  fermata takeover --cluster prod-eu --from-context management`,
  promote: `
It refuses a commit that is known not to have passed the earlier stages. Commit the file to roll it out.

Examples:
  fermata promote edge
  fermata promote edge --ref v1.4.0`,
  sweep: `
Examples:
  fermata sweep
  fermata sweep --dry-run --exit-code`,
  status: `
Examples:
  fermata status
  fermata status --cluster prod-eu --output json
  fermata status --hub https://hub.example.com --output html > fleet.html`,
  history: `
It is read from the clusters, and has installs, upgrades, uninstalls, repairs, failures and holds. Times are in UTC.

Examples:
  fermata history --cluster prod-eu --since 12h
  fermata history shop/api
  fermata history --hub https://hub.example.com --output json`,
  suspend: `
It works while a pass is running. A release that leaves git is uninstalled all the same.

Example:
  fermata suspend ingress/ingress --cluster prod-eu --reason "incident 412"`,
  serve: `
Routes:
  GET / (the fleet page), GET /metrics, POST /webhook, GET /healthz, /agent/v1/…

Variables:
  FERMATA_REPO_URL          the profile repository (required)
  FERMATA_WEBHOOK_SECRET    the secret of its webhook (required)
  FERMATA_REPO_PATH         the fleet's folder in it
  FERMATA_BRANCH            default: main
  FERMATA_SWEEP_INTERVAL    default: 10m
  FERMATA_FORGE             github (default), gitlab or gitea
  FERMATA_FORGE_REPO        owner/name (default: from the URL)
  FERMATA_FORGE_API_URL     default: from the URL
  FERMATA_FORGE_TOKEN, or FERMATA_GITHUB_APP_ID with FERMATA_GITHUB_PRIVATE_KEY
  FERMATA_STATUS_TOKEN      for the fleet page, the metrics, and --hub`,
  agent: `
Variables:
  FERMATA_AGENT_TOKEN       from fermata token (required)
  FERMATA_SWEEP_INTERVAL    default: 10m

Example:
  fermata agent --hub https://hub.example.com --cluster edge-1`,
};
