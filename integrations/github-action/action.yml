name: Ravelin
description: Lints and tests a Ravelin policy, and fails a pull request that loosens it without approval

inputs:
  policy:
    description: A rule file, or a folder of them
    default: policy
  corpus:
    description: JSON Lines of labelled events, or "" for none
    default: tests/corpus.jsonl
  snapshot:
    description: The committed snapshot of verdicts, or "" for none
    default: tests/verdicts.snap
  approval-label:
    description: The label that accepts a loosening
    default: loosening-approved
  ravelin-source:
    description: The URL of the git repository to build Ravelin from, unless it is on PATH
    default: ""
  ravelin-revision:
    description: The commit of that repository to build
    default: ""

# The rest is generated from cli/templates/workflow.yml: INSTA_UPDATE=always cargo test --test suite action
runs:
  using: composite
  steps:
    - name: Find or build Ravelin
      id: ravelin
      shell: bash
      env:
        RAVELIN_SOURCE: ${{ inputs.ravelin-source }}
        RAVELIN_REVISION: ${{ inputs.ravelin-revision }}
      run: |
        if command -v ravelin; then exit 0; fi
        if [[ -z $RAVELIN_SOURCE ]]; then
          echo "::error::ravelin is not on PATH. Install it in an earlier step, or give the URL of its git repository as RAVELIN_SOURCE (a repository variable, or the Action's input ravelin-source)."
          exit 1
        fi
        cargo install --locked --git "$RAVELIN_SOURCE" ${RAVELIN_REVISION:+--rev "$RAVELIN_REVISION"} \
          --root "$RUNNER_TEMP/ravelin" ravelin
        echo "$RUNNER_TEMP/ravelin/bin" >> "$GITHUB_PATH"

    - name: Lint
      shell: bash
      env:
        POLICY: ${{ inputs.policy }}
      run: |
        ravelin lint "$POLICY" --deny-warnings --format github

    - name: Check the layout
      if: ${{ !cancelled() && steps.ravelin.outcome == 'success' }}
      shell: bash
      env:
        POLICY: ${{ inputs.policy }}
      run: |
        ravelin fmt "$POLICY" --check

    - name: Test
      if: ${{ !cancelled() && steps.ravelin.outcome == 'success' }}
      shell: bash
      env:
        POLICY: ${{ inputs.policy }}
        CORPUS: ${{ inputs.corpus }}
        SNAPSHOT: ${{ inputs.snapshot }}
      run: |
        # `ravelin test` would write a missing snapshot, and pass.
        if [[ -n $SNAPSHOT && ! -f $SNAPSHOT ]]; then
          echo "::error::The snapshot $SNAPSHOT is missing. Write it with ravelin test --snapshot, and commit it."
          exit 1
        fi
        ravelin test "$POLICY" ${CORPUS:+--corpus "$CORPUS"} ${SNAPSHOT:+--snapshot "$SNAPSHOT"} --evade --coverage

    - name: Compare with the base
      id: diff
      if: ${{ !cancelled() && steps.ravelin.outcome == 'success' && github.event.pull_request }}
      shell: bash
      env:
        BASE: ${{ github.event.pull_request.base.sha }}
        LABEL_GIVEN: ${{ github.event.action == 'labeled' && github.event.label.name || '' }}
        POLICY: ${{ inputs.policy }}
        CORPUS: ${{ inputs.corpus }}
        APPROVAL_LABEL: ${{ inputs.approval-label }}
      run: |
        if ! git cat-file -e "$BASE^{commit}"; then
          echo "::error::The base commit is not in this checkout. Give actions/checkout fetch-depth: 0."
          exit 1
        fi
        # A label stays on through later pushes, so it counts only in the run that giving it starts.
        approved=
        if [[ -n $LABEL_GIVEN && $LABEL_GIVEN == "$APPROVAL_LABEL" ]]; then approved=yes; fi

        report=$RUNNER_TEMP/ravelin.md
        status=0
        rule_files=$(git ls-tree -r -z --full-tree --name-only "$BASE" | grep -ciz '\.rvl$' || true)
        if [[ $rule_files == 0 && $(git cat-file -t "$BASE:./$POLICY" 2> /dev/null) != blob ]]; then
          printf '### Ravelin: a first policy\n\nThe base has no policy to compare with.\n' > "$report"
        else
          ravelin diff "$BASE:./$POLICY" "$POLICY" ${CORPUS:+--corpus "$CORPUS"} --format markdown \
            ${approved:+--accept-loosening} > "$report" || status=$?
        fi
        # A policy that has moved, or that was broken on the base, may have loosened.
        if [[ $status == 2 ]]; then
          printf '### Ravelin: no comparison\n\nThe policies cannot be compared; the log says why.\n' > "$report"
          if [[ $approved ]]; then status=0; fi
        fi
        if [[ $status != 0 ]]; then
          printf '\n%s\n' "To accept this, give the label \`$APPROVAL_LABEL\`. If it is there, remove it first." >> "$report"
        elif [[ $approved ]]; then
          printf '\n%s\n' "Accepted with the label \`$APPROVAL_LABEL\`." >> "$report"
        fi
        tee -a "$GITHUB_STEP_SUMMARY" < "$report"
        echo "report=$report" >> "$GITHUB_OUTPUT"
        if ! git diff --quiet "$BASE" -- "$POLICY"; then echo "changed=true" >> "$GITHUB_OUTPUT"; fi
        exit "$status"

    - name: Comment
      if: ${{ !cancelled() && steps.diff.outputs.report }}
      shell: bash
      env:
        GH_TOKEN: ${{ github.token }}
        GH_ENTERPRISE_TOKEN: ${{ github.token }}
        NUMBER: ${{ github.event.pull_request.number }}
        REPORT: ${{ steps.diff.outputs.report }}
        CHANGED: ${{ steps.diff.outputs.changed }}
        POLICY: ${{ inputs.policy }}
      run: |
        issues=$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues
        export MARK="<!-- ravelin $POLICY -->"
        comment() {
          body=$(echo "$MARK" && cat "$REPORT")
          earlier=$(gh api "$issues/$NUMBER/comments" --paginate \
            --jq '.[] | select(.user.type == "Bot" and (.body | startswith(env.MARK))) | .id') || return
          if [[ $earlier ]]; then
            gh api "$issues/comments/${earlier%%$'\n'*}" --method PATCH --raw-field body="$body" --silent
          elif [[ $CHANGED ]]; then
            gh api "$issues/$NUMBER/comments" --raw-field body="$body" --silent
          fi
        }
        # The token of a pull request from a fork cannot write.
        comment || echo "::notice::No comment could be left. The report is in the job summary."
