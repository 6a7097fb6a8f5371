# Plan comments without a hub. Copy this file to .github/workflows/ in the profile repository.
name: Fermata plan

# Never pull_request_target: that would render a stranger's charts with this repository's secrets at hand.
on:
  pull_request:
    branches: [main]
  merge_group:

permissions:
  contents: read
  pull-requests: write

# A newer commit cancels the plan of an older one, which therefore cannot overwrite it.
concurrency:
  group: fermata-plan-${{ github.ref }}
  cancel-in-progress: true

jobs:
  plan:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      # This checks out the result of the merge, whose first parent is the base.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: azure/setup-helm@v4
        with:
          version: v4.2.0
      # A fleet with overlays or merge patches also needs kustomize on PATH.
      # Set this repository variable to a package that you trust, such as the address of a file from npm pack.
      - name: Install Fermata
        env:
          PACKAGE: ${{ vars.FERMATA_PACKAGE }}
        run: npm install --global "${PACKAGE:?Set the variable FERMATA_PACKAGE}"

      - name: Plan
        id: plan
        env:
          BASE: ${{ github.event.merge_group.base_sha || 'HEAD^1' }}
        # 0 is no change, and 3 is changes. The plan explains 1, which will not go through, and 2, which is invalid.
        run: |
          code=0
          fermata plan --base "$BASE" --ref HEAD --output markdown --exit-code > "$RUNNER_TEMP/plan.md" || code=$?
          cat "$RUNNER_TEMP/plan.md" >> "$GITHUB_STEP_SUMMARY"
          echo "code=$code" >> "$GITHUB_OUTPUT"
          [ "$code" = 0 ] || [ "$code" = 3 ]

      # A fork's token cannot write, so its plan is in the job's summary only.
      - name: Comment
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        env:
          GH_TOKEN: ${{ github.token }}
          PULL: ${{ github.event.number }}
          CODE: ${{ steps.plan.outputs.code }}
        run: |
          [ -s "$RUNNER_TEMP/plan.md" ] || exit 0
          marker='<!-- fermata:workflow-plan -->'
          { echo "$marker"; cat "$RUNNER_TEMP/plan.md"; } > "$RUNNER_TEMP/comment.md"
          issues="repos/$GITHUB_REPOSITORY/issues"
          ids=$(gh api --paginate "$issues/$PULL/comments" \
            --jq ".[] | select(.user.login == \"github-actions[bot]\" and (.body | startswith(\"$marker\"))) | .id")
          if [ -n "$ids" ]; then
            gh api --silent --method PATCH "$issues/comments/${ids%%[!0-9]*}" --field "body=@$RUNNER_TEMP/comment.md"
          elif [ "$CODE" != 0 ]; then
            gh api --silent "$issues/$PULL/comments" --field "body=@$RUNNER_TEMP/comment.md"
          fi
