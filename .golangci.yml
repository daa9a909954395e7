version: "2"
run:
  build-tags: [long]
linters:
  default: standard # errcheck, govet, ineffassign, staticcheck and unused
  enable: [depguard, errorlint, lll, misspell, nolintlint, unconvert, unparam, usestdlibvars, wastedassign]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln] # A command's output has nowhere to report to.
    lll: {line-length: 120, tab-width: 4}
    staticcheck:
      # Slurm's own messages, which scripts match, start with a capital.
      checks: [all, -ST1005]
    # These rules are the table of packages in docs/architecture.md. A rule with "allow" lists all of skerry that its
    # files may import. A name that ends in "$" is one package, and any other takes in the packages beneath it.
    depguard:
      rules:
        nats:
          list-mode: lax
          files: ["!${base-path}/bus/**"]
          deny: [{pkg: github.com/nats-io, desc: only bus imports NATS}]
        internal:
          list-mode: lax
          files: ["${base-path}/internal/**", "${base-path}/topology/**", "!$test"]
          deny: &project [{pkg: skerry/, desc: see the packages in docs/architecture.md}]
          allow: [skerry/internal/]
        pure:
          list-mode: lax
          files: ["${base-path}/sched/**", "${base-path}/node/state/**", "!$test"]
          deny:
            - {pkg: os, desc: decisions do no I/O}
            - {pkg: net, desc: decisions do no I/O}
        job:
          list-mode: lax
          files: ["${base-path}/job/**", "!$test"]
          deny: *project
          allow: [skerry/internal/, skerry/topology]
        sched:
          list-mode: lax
          files: ["${base-path}/sched/**", "!$test"]
          deny: *project
          allow: [skerry/internal/, skerry/topology, skerry/job, skerry/sched/]
        bus:
          list-mode: lax
          files: ["${base-path}/bus/**", "!$test"]
          deny: *project
          allow: [skerry/internal/, skerry/topology, skerry/job, skerry/bus/]
        gossip:
          list-mode: lax
          files: ["${base-path}/gossip/**", "!$test"]
          deny: *project
          allow: [skerry/internal/, skerry/topology, skerry/job, skerry/bus]
        launch:
          list-mode: lax
          files: ["${base-path}/launch/**", "!$test"]
          deny: *project
          allow: [skerry/internal/, skerry/topology, skerry/job, skerry/bus/tunnel, skerry/launch/]
        launch-contract:
          list-mode: lax
          files: ["${base-path}/launch/contract/**", "!$test"]
          deny: *project
          allow: [skerry/internal/, skerry/topology, skerry/job]
        launch-client:
          list-mode: lax
          files: ["${base-path}/launch/*.go", "!$test"]
          deny:
            - {pkg: skerry/launch/supervisor, desc: only the supervisor runs jobs}
            - {pkg: skerry/launch/spawn, desc: only the supervisor runs jobs}
        launch-parts:
          list-mode: lax
          files: ["${base-path}/launch/{cgroup,container,identity,journal,pmi,protocol,scratch,spawn,stepio}/**", "!$test"]
          deny:
            - {pkg: skerry/launch/supervisor, desc: the supervisor is built on these}
        supervisor-parts:
          list-mode: lax
          files: ["${base-path}/launch/supervisor/*/**", "!$test"]
          deny:
            - {pkg: skerry/launch/supervisor$, desc: no package imports its parent}
        schema:
          list-mode: lax
          files: ["${base-path}/node/schema/**", "${base-path}/node/usage/**", "!$test"]
          deny: *project
          allow: [skerry/internal/, skerry/topology, skerry/job]
        config:
          list-mode: lax
          files: ["${base-path}/node/config/**", "!$test"]
          deny: *project
          allow: [skerry/internal/, skerry/topology, skerry/job, skerry/sched$, skerry/launch/contract]
        api:
          list-mode: lax
          files: ["${base-path}/node/api/**", "!$test"]
          deny: *project
          allow: [skerry/internal/, skerry/topology, skerry/job, skerry/sched$, skerry/launch/contract, skerry/node/config, skerry/node/schema, skerry/node/usage]
        report:
          list-mode: lax
          files: ["${base-path}/node/report/**", "!$test"]
          deny: *project
          allow: [skerry/internal/, skerry/topology, skerry/job, skerry/sched$, skerry/launch/contract, skerry/node/api, skerry/node/usage]
        state:
          list-mode: lax
          files: ["${base-path}/node/state/**", "!$test"]
          deny: *project
          allow: [skerry/internal/, skerry/topology, skerry/job, skerry/sched, skerry/launch/contract, skerry/node/config, skerry/node/schema]
        history:
          list-mode: lax
          files: ["${base-path}/node/history/**", "!$test"]
          deny: *project
          allow: [skerry/internal/, skerry/topology, skerry/job, skerry/node/api, skerry/node/state, skerry/node/usage]
        consensus:
          list-mode: lax
          files: ["${base-path}/node/consensus/**", "!$test"]
          deny: *project
          allow: [skerry/internal/, skerry/topology, skerry/job, skerry/bus, skerry/gossip, skerry/node/consensus/]
        protocol:
          list-mode: lax
          files: ["${base-path}/node/protocol/**", "!$test"]
          deny: *project
          allow: [skerry/internal/, skerry/topology, skerry/job, skerry/launch/contract, skerry/node/api, skerry/node/config, skerry/node/state]
        web:
          list-mode: lax
          files: ["${base-path}/node/web/**", "!$test"]
          deny: *project
          allow: [skerry/internal/, skerry/topology, skerry/job, skerry/launch/contract, skerry/node/api, skerry/node/report, skerry/node/token, skerry/node/usage, skerry/node/web/, skerry/sched$]
        node-parts:
          list-mode: lax
          files: ["${base-path}/node/*/**", "!$test"]
          deny:
            - {pkg: skerry/node$, desc: see the packages in docs/architecture.md}
            - {pkg: skerry/cli, desc: see the packages in docs/architecture.md}
            - {pkg: skerry/launch/supervisor, desc: see the packages in docs/architecture.md}
        leader:
          list-mode: lax
          files: ["${base-path}/node/{leader,replica}/**", "!$test"]
          deny:
            - {pkg: skerry/launch$, desc: the leader only sends messages}
            - {pkg: skerry/node/agent, desc: the leader only sends messages}
            - {pkg: skerry/node/socket, desc: the leader only sends messages}
            - {pkg: skerry/node/route, desc: the leader only sends messages}
        agent:
          list-mode: lax
          files: ["${base-path}/node/agent/**", "!$test"]
          deny:
            - {pkg: skerry/sched, desc: the agent only gets messages}
            - {pkg: skerry/node/leader, desc: the agent only gets messages}
            - {pkg: skerry/node/consensus, desc: the agent only gets messages}
        cli-parts:
          list-mode: lax
          files: ["${base-path}/cli/*/**", "!$test"]
          deny:
            - {pkg: skerry/cli$, desc: no package imports its parent}
        slurm:
          list-mode: lax
          files: ["${base-path}/cli/slurm/**", "!$test"]
          deny: *project
          allow: [skerry/internal/, skerry/topology, skerry/job, skerry/sched$, skerry/bus/tunnel, skerry/launch/contract, skerry/launch/pmi, skerry/launch/stepio, skerry/node/api, skerry/node/config, skerry/node/report, skerry/node/usage, skerry/node/token, skerry/node/users, skerry/cli/slurm/]
        slurm-families:
          list-mode: lax
          files: ["${base-path}/cli/slurm/*/**", "!${base-path}/cli/slurm/rest/**", "!$test"]
          deny:
            - {pkg: skerry/cli/slurm/accounting$, desc: only package slurm knows the families}
            - {pkg: skerry/cli/slurm/control$, desc: only package slurm knows the families}
            - {pkg: skerry/cli/slurm/queue$, desc: only package slurm knows the families}
            - {pkg: skerry/cli/slurm/submit$, desc: only package slurm knows the families}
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
