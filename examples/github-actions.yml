# Applies Terraform unless a rollout is running, and rolls the pool. The job fails on a rollback or a halt, and for as long as
# the code names a quarantined revision; the pool stays pinned to the good one meanwhile.
# It expects noderoll in the repository's package.json, and its state in a bucket.
name: nodes
on:
  push: { branches: [main] }
concurrency: nodes
permissions: { contents: read, id-token: write }
jobs:
  roll:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 22 }
      - uses: hashicorp/setup-terraform@v3
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.AWS_ROLE }}
          aws-region: eu-west-1
      - run: npm ci
      - run: npx noderoll gate --running
      - run: terraform init && terraform apply -auto-approve
      - run: npx noderoll apply
      - run: npx noderoll start workers --wait
      - if: failure()
        run: npx noderoll report workers -o rollout.html
      - if: failure()
        uses: actions/upload-artifact@v4
        with: { name: rollout, path: rollout.html }
