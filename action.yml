name: matrix gate
description: Runs sandbox cases against your product, and fails the job if a verdict has regressed.

inputs:
  competitor:
    description: The competitors to run, with commas between.
    required: true
  baseline:
    description: The committed results that this run is compared with.
    default: baseline/results.json
  suite:
    description: The folder of your suite, if you have one.
    default: ""
  arguments:
    description: Further options of `matrix run`, such as `--with mine=target/mine`. They are split at white space.
    default: ""
  token:
    description: Posts the comment on a pull request. It needs `pull-requests` write access; empty posts none.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action/install"'
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action/gate"'
      env:
        COMPETITOR: ${{ inputs.competitor }}
        BASELINE: ${{ inputs.baseline }}
        SUITE: ${{ inputs.suite }}
        ARGUMENTS: ${{ inputs.arguments }}
    # A step of its own, so that no cell runs with the token around.
    - if: ${{ !cancelled() && inputs.token != '' && github.event.pull_request.number }}
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action/comment"'
      env:
        COMPETITOR: ${{ inputs.competitor }}
        GH_TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
