on: [push, pull_request]
jobs:
  slurm:
    runs-on: ubuntu-latest
    env:
      SKERRY_URL: ${{ vars.SKERRY_URL }} # Where you keep the binary.
    steps:
      - uses: actions/checkout@v4
      - run: curl -fsSL -o skerry "$SKERRY_URL" && chmod +x skerry
      # Put the command that runs your tests after the two dashes.
      - run: ./skerry sandbox --config slurm.conf -- srun -p gpu --gres=gpu:a100:2 printenv SLURM_JOB_GPUS
