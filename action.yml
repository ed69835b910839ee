name: Tercet check
description: Runs a pull request's change in a sandbox, and reports in the job summary and on its lines.
branding: { icon: check-circle, color: green }

inputs:
  requirement:
    description: What the change is to do. By default the pull request's title and body, or else the commit messages.
  base:
    description: A commit or a range to compare with. By default the pull request's base branch, or what a push to the default branch replaced.
  dir:
    description: The project's folder in the repository.
    default: .
  args:
    description: More arguments for `tercet check`, one on each line, such as `--max-cost=0.50`.
  allow-unverified:
    description: With `true`, the step passes when nothing failed but something was not shown.
    default: "false"

outputs:
  status:
    description: pass, fail, unverified, or why there is no verdict.
    value: ${{ steps.check.outputs.status }}
  run-id:
    description: The id of the check.
    value: ${{ steps.check.outputs.run-id }}

runs:
  using: composite
  steps:
    - id: project
      name: Note the project's own PATH
      shell: bash
      run: echo "path=$PATH" >>"$GITHUB_OUTPUT"
    - uses: actions/setup-node@v6
      with: { node-version: 26, check-latest: true, package-manager-cache: false }
    - name: Install the sandbox
      if: runner.os == 'Linux'
      shell: bash
      run: |
        if ! command -v bwrap >/dev/null; then
          sudo apt-get update -qq
          sudo apt-get install -qq -y bubblewrap
        fi
        # Ubuntu forbids the sandbox's user namespaces. A runner of your own is yours to set up.
        if [ "$RUNNER_ENVIRONMENT" = github-hosted ] && [ -e /proc/sys/kernel/apparmor_restrict_unprivileged_userns ]; then
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
        fi
    - name: Build Tercet
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        npm ci --include=dev --ignore-scripts --no-audit --no-fund
        node build.mjs --no-types
    - id: check
      name: Check the change
      shell: bash
      # What a pull request's author wrote reaches the shell only as the value of a variable.
      env:
        CHECK_REQUIREMENT: ${{ inputs.requirement }}
        CHECK_TITLE: ${{ github.event.pull_request.title }}
        CHECK_BODY: ${{ github.event.pull_request.body }}
        CHECK_BASE: ${{ inputs.base }}
        CHECK_TRUNK: ${{ github.event.repository.default_branch }}
        CHECK_BEFORE: ${{ github.event.before }}
        CHECK_DIR: ${{ inputs.dir }}
        CHECK_ARGS: ${{ inputs.args }}
        CHECK_ALLOW_UNVERIFIED: ${{ inputs.allow-unverified }}
        CHECK_PATH: ${{ steps.project.outputs.path }}
      run: |
        args=(--github --file=- "--dir=$CHECK_DIR")
        since=origin/${GITHUB_BASE_REF:-${CHECK_TRUNK:-$GITHUB_REF_NAME}}
        # Compared with itself, the default branch would always pass.
        if [ "$since" = "origin/$GITHUB_REF_NAME" ]; then since=${CHECK_BEFORE:-HEAD~1}; fi
        # A range leaves out what earlier steps have written into the folder.
        args+=("--base=${CHECK_BASE:-$since..HEAD}")
        while read -r arg; do
          if [ -n "$arg" ]; then args+=("$arg"); fi
        done <<<"$CHECK_ARGS"
        requirement=${CHECK_REQUIREMENT:-$CHECK_TITLE$'\n\n'$CHECK_BODY}
        node=$(command -v node)
        code=0
        PATH=$CHECK_PATH "$node" "$GITHUB_ACTION_PATH/dist/tercet.js" check "${args[@]}" <<<"$requirement" || code=$?
        if [ "$code" = 3 ] && [ "$CHECK_ALLOW_UNVERIFIED" = true ]; then code=0; fi
        exit "$code"
