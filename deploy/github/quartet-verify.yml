# Replays the proof of each commit of a pull request that Quartet made. Copy it to .github/workflows/.
name: Quartet proofs

# Never pull_request_target: this runs the branch's code, which must get no secret and no token that can write.
on: pull_request

permissions:
  contents: read

jobs:
  verify:
    if: startsWith(github.head_ref, 'quartet/')
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.head.sha }} # the proved commits, not GitHub's trial merge
          fetch-depth: 0 # each proof starts from a commit on which its tests were red
          persist-credentials: false

      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      - name: Install Quartet and its sandbox
        run: |
          sudo apt-get update
          sudo apt-get install --yes bubblewrap
          # Ubuntu 24.04 denies user namespaces, which bubblewrap needs, to programs with no AppArmor profile.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          pipx install quartet-agent # or the path or git URL that you install it from

      # Change this step to whatever your tests need. They run with this job's PATH.
      - name: Install the project
        run: |
          python -m venv .venv
          .venv/bin/pip install --editable . pytest
          echo "$PWD/.venv/bin" >> "$GITHUB_PATH"

      - name: Replay the proofs
        run: quartet verify HEAD
