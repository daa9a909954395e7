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
    # A package imports only its own children and the packages before it in
    # docs/architecture.md, and never its parent. "$" ends an exact name.
    depguard:
      rules:
        nats:
          list-mode: lax
          files: ["!**/bus/**"]
          deny: [{pkg: github.com/nats-io, desc: only bus imports NATS}]
        topology:
          list-mode: lax
          files: ["**/topology/**"]
          deny: &project [{pkg: skerry/, desc: see the order of packages in docs/architecture.md}]
          allow: [skerry/internal/testneed]
        job: {list-mode: lax, files: ["**/job/**"], deny: *project, allow: [skerry/topology, skerry/job/]}
        usage: {list-mode: lax, files: ["**/usage/**"], deny: *project, allow: [skerry/topology, skerry/job]}
        sched: {list-mode: lax, files: ["**/sched/**"], deny: *project, allow: [skerry/topology, skerry/job]}
        pure:
          list-mode: lax
          files: ["**/sched/**", "**/node/state/**", "!$test"]
          deny: [{pkg: os, desc: decisions do no I/O}, {pkg: net, desc: decisions do no I/O}]
        bus: {list-mode: lax, files: ["**/bus/**"], deny: *project, allow: [skerry/topology, skerry/job, skerry/bus/tunnel]}
        gossip: {list-mode: lax, files: ["**/gossip/**"], deny: *project, allow: [skerry/topology, skerry/job, skerry/bus]}
        launch: {list-mode: lax, files: ["**/launch/**"], deny: *project, allow: [skerry/topology, skerry/job, skerry/bus/tunnel, skerry/launch/]}
        node:
          list-mode: lax
          files: ["**/node/**"]
          deny: [{pkg: skerry/cli, desc: commands sit above the daemon}, {pkg: skerry/node$, desc: no package imports its parent}]
        config:
          list-mode: lax
          files: ["**/node/config/**"]
          deny: &siblings [{pkg: skerry/node/, desc: see the order of packages in docs/architecture.md}]
        api: {list-mode: lax, files: ["**/node/api/**"], deny: *siblings, allow: [skerry/node/config]}
        report: {list-mode: lax, files: ["**/node/report/**"], deny: *siblings, allow: [skerry/node/config, skerry/node/api]}
        state: {list-mode: lax, files: ["**/node/state/**"], deny: *siblings, allow: [skerry/node/config, skerry/node/api]}
        history: {list-mode: lax, files: ["**/node/history/**"], deny: *siblings, allow: [skerry/node/config, skerry/node/api, skerry/node/state]}
        consensus: {list-mode: lax, files: ["**/node/consensus/**"], deny: *siblings, allow: [skerry/node/config, skerry/node/api, skerry/node/state, skerry/node/history, skerry/node/consensus/raftlog]}
        leader:
          list-mode: lax
          files: ["**/node/leader/**"]
          deny: [{pkg: skerry/node/agent, desc: it comes later}, {pkg: skerry/node/web, desc: it comes later}]
        agent: {list-mode: lax, files: ["**/node/agent/**"], deny: [{pkg: skerry/node/web, desc: it comes later}]}
        cli:
          list-mode: lax
          files: ["**/cli/**"]
          deny:
            - {pkg: skerry/node/, desc: commands reach a cluster only through node/api}
            - {pkg: skerry/bus, desc: commands reach a cluster only through node/api}
            - {pkg: skerry/gossip, desc: commands reach a cluster only through node/api}
            - {pkg: skerry/cli$, desc: no package imports its parent}
          allow: [skerry/node/api, skerry/node/config, skerry/node/report, skerry/bus/tunnel]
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
