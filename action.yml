name: Fermata
description: Plans a pull request, rolls out a push, or sweeps for drift. It needs Linux, git, and Node 20.19 or later.

inputs:
  token:
    description: For fetching, statuses, the plan comment and the drift issue.
    default: ${{ github.token }}
  kubeconfig:
    description: The text of a kubeconfig. A pull request's job needs none.
  wait-stages:
    description: Whether to stay through soaks. Otherwise the next sweep goes on.
    default: 'false'
  hub:
    description: The hub that knows what pull clusters of earlier stages have passed.
  cache:
    description: Whether to keep Fermata and its programs in the cache of Actions.
    default: 'true'

# Inputs reach a script only as variables, so that no text is taken for code.
runs:
  using: composite
  steps:
    - id: source
      name: Identify this version
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        digest=$(find package.json package-lock.json infra scripts src -type f -exec sha256sum {} + | sort | sha256sum)
        echo "key=fermata-$(uname -m)-${digest:0:32}" >> "$GITHUB_OUTPUT"

    - id: cache
      if: inputs.cache == 'true'
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/fermata
        key: ${{ steps.source.outputs.key }}

    # npm checks each package against the lock file, and the script each program against its maker's checksum.
    - name: Install Fermata, helm, sops and kustomize
      if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        rm -rf "${RUNNER_TEMP:?}/fermata"
        npm run --silent deps
        npx tsx infra/install.ts "$RUNNER_TEMP/fermata"

    # Now, before anything from the repository has been read.
    - if: inputs.cache == 'true' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/fermata
        key: ${{ steps.source.outputs.key }}

    - name: fermata ci
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        KUBECONFIG_TEXT: ${{ inputs.kubeconfig }}
        WAIT_STAGES: ${{ inputs.wait-stages }}
        HUB: ${{ inputs.hub }}
      run: |
        echo "$RUNNER_TEMP/fermata/bin" >> "$GITHUB_PATH"
        export PATH="$RUNNER_TEMP/fermata/bin:$PATH"
        if [ -n "$KUBECONFIG_TEXT" ]; then
          export KUBECONFIG="$RUNNER_TEMP/fermata-kubeconfig"
          (umask 077 && printf '%s\n' "$KUBECONFIG_TEXT" > "$KUBECONFIG")
        fi
        unset KUBECONFIG_TEXT
        flags=()
        if [ "$WAIT_STAGES" = true ]; then flags+=(--wait-stages); fi
        if [ -n "$HUB" ]; then flags+=(--hub "$HUB"); fi
        # With exec, a cancelled job stops the pass cleanly.
        exec fermata ci "${flags[@]}"

    - name: Remove the kubeconfig
      if: always()
      shell: bash
      run: rm -f "$RUNNER_TEMP/fermata-kubeconfig"
