version: "2"
run:
  build-tags: [long]
linters:
  default: standard # errcheck, govet, ineffassign, staticcheck and unused
  enable: [depguard, errorlint, misspell, nolintlint, unconvert, unparam, usestdlibvars, wastedassign]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln] # A command's output has nowhere to report to.
    staticcheck:
      # Slurm's own messages, which scripts match, start with a capital.
      checks: [all, -ST1005]
    # These rules are the table of packages in docs/architecture.md. Each lists all of skerry that its files may
    # import. A name that ends in "$" is one package, and any other takes in the packages beneath it.
    depguard:
      rules:
        nats:
          list-mode: lax
          files: ["!**/bus/**"]
          deny: [{pkg: github.com/nats-io, desc: only bus imports NATS}]
        pure:
          list-mode: lax
          files: ["**/sched/**", "**/node/state/**", "!$test"]
          deny: [{pkg: os, desc: decisions do no I/O}, {pkg: net, desc: decisions do no I/O}]
        internal:
          list-mode: lax
          files: ["**/internal/**", "**/topology/**"]
          deny: &project [{pkg: skerry/, desc: see the packages in docs/architecture.md}]
          allow: [skerry/internal/]
  exclusions:
    rules:
      # A close that only frees a descriptor has nothing to report. Writers check theirs explicitly.
      - linters: [errcheck]
        source: '^\s*defer .*Close\(\)$'
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
