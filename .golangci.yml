version: "2"

run:
  build-tags: [e2e, compat, upgrade]

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - forbidigo
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        product:
          files: ["!$test", "!**/test/**"]
          deny:
            - pkg: github.com/podsweep/podsweep/test
              desc: product code never imports test code
            - pkg: github.com/argoproj/argo-workflows/v3/workflow
              desc: it links a template engine; cleanup/argo/names.go has the names
            - pkg: k8s.io/cli-runtime/pkg/genericclioptions
              desc: it links kustomize; clientcmd binds the same flags
        executor:
          files: ["**/executor/**"]
          deny:
            - pkg: github.com/podsweep/podsweep/cleanup
              desc: imports point from cleanup to executor
        # Imports run down this list. Each rule allows the parts of cleanup that its packages may use.
        commands:
          files: ["!$test", "**/cleanup/internal/{status,stop,doctor,unclaim}/*"]
          list-mode: lax
          deny: &cleanup
            - pkg: github.com/podsweep/podsweep/cleanup
              desc: see the order of packages in docs/architecture.md
          allow:
            - github.com/podsweep/podsweep/cleanup/argo
            - github.com/podsweep/podsweep/cleanup/policy
            - github.com/podsweep/podsweep/cleanup/pool
            - github.com/podsweep/podsweep/cleanup/internal/status
            - github.com/podsweep/podsweep/cleanup/internal/control
            - github.com/podsweep/podsweep/cleanup/internal/team
            - github.com/podsweep/podsweep/cleanup/internal/sweep
            - github.com/podsweep/podsweep/cleanup/internal/act
            - github.com/podsweep/podsweep/cleanup/internal/report
            - github.com/podsweep/podsweep/cleanup/internal/store
            - github.com/podsweep/podsweep/cleanup/internal/access
            - github.com/podsweep/podsweep/cleanup/internal/config
            - github.com/podsweep/podsweep/cleanup/internal/kube
            - github.com/podsweep/podsweep/cleanup/internal/sidecar
            - github.com/podsweep/podsweep/cleanup/internal/text
        sweep:
          files: ["!$test", "**/cleanup/internal/sweep/*"]
          list-mode: lax
          deny: *cleanup
          allow:
            - github.com/podsweep/podsweep/cleanup/internal/lead
            - github.com/podsweep/podsweep/cleanup/policy
            - github.com/podsweep/podsweep/cleanup/pool
            - github.com/podsweep/podsweep/cleanup/internal/act
            - github.com/podsweep/podsweep/cleanup/internal/report
            - github.com/podsweep/podsweep/cleanup/internal/store
            - github.com/podsweep/podsweep/cleanup/internal/config
            - github.com/podsweep/podsweep/cleanup/internal/kube
            - github.com/podsweep/podsweep/cleanup/internal/stall
            - github.com/podsweep/podsweep/cleanup/internal/control
        act:
          files: ["!$test", "**/cleanup/internal/act/*"]
          list-mode: lax
          deny: *cleanup
          allow:
            - github.com/podsweep/podsweep/cleanup/argo
            - github.com/podsweep/podsweep/cleanup/policy
            - github.com/podsweep/podsweep/cleanup/pool
            - github.com/podsweep/podsweep/cleanup/internal/report
            - github.com/podsweep/podsweep/cleanup/internal/store
            - github.com/podsweep/podsweep/cleanup/internal/kube
            - github.com/podsweep/podsweep/cleanup/internal/sidecar
            - github.com/podsweep/podsweep/cleanup/internal/stall
            - github.com/podsweep/podsweep/cleanup/internal/control
        report:
          files: ["!$test", "**/cleanup/internal/report/*"]
          list-mode: lax
          deny: *cleanup
          allow:
            - github.com/podsweep/podsweep/cleanup/pool
            - github.com/podsweep/podsweep/cleanup/argo
            - github.com/podsweep/podsweep/cleanup/policy
            - github.com/podsweep/podsweep/cleanup/internal/store
            - github.com/podsweep/podsweep/cleanup/internal/kube
            - github.com/podsweep/podsweep/cleanup/internal/stall
            - github.com/podsweep/podsweep/cleanup/internal/control
            - github.com/podsweep/podsweep/cleanup/internal/team
        store:
          files: ["!$test", "**/cleanup/internal/store/*"]
          list-mode: lax
          deny: *cleanup
          allow:
            - github.com/podsweep/podsweep/cleanup/internal/sidecar
            - github.com/podsweep/podsweep/cleanup/argo
            - github.com/podsweep/podsweep/cleanup/policy
            - github.com/podsweep/podsweep/cleanup/internal/config
            - github.com/podsweep/podsweep/cleanup/internal/kube
            - github.com/podsweep/podsweep/cleanup/internal/outage
            - github.com/podsweep/podsweep/cleanup/internal/nodes
            - github.com/podsweep/podsweep/cleanup/internal/team
        access:
          files: ["!$test", "**/cleanup/internal/access/*"]
          list-mode: lax
          deny: *cleanup
          allow:
            - github.com/podsweep/podsweep/cleanup/policy
            - github.com/podsweep/podsweep/cleanup/pool
            - github.com/podsweep/podsweep/cleanup/internal/control
            - github.com/podsweep/podsweep/cleanup/internal/config
            - github.com/podsweep/podsweep/cleanup/internal/kube
        control-and-lead:
          files: ["!$test", "**/cleanup/internal/{control,lead}/*"]
          list-mode: lax
          deny: *cleanup
          allow:
            - github.com/podsweep/podsweep/cleanup/policy
            - github.com/podsweep/podsweep/cleanup/pool
            - github.com/podsweep/podsweep/cleanup/internal/config
            - github.com/podsweep/podsweep/cleanup/internal/kube
            - github.com/podsweep/podsweep/cleanup/internal/lead
            - github.com/podsweep/podsweep/cleanup/internal/sidecar
            - github.com/podsweep/podsweep/cleanup/internal/text
        config:
          files: ["!$test", "**/cleanup/internal/config/*"]
          list-mode: lax
          deny: *cleanup
          allow:
            - github.com/podsweep/podsweep/cleanup/internal/sidecar
            - github.com/podsweep/podsweep/cleanup/argo
            - github.com/podsweep/podsweep/cleanup/policy
            - github.com/podsweep/podsweep/cleanup/internal/kube
            - github.com/podsweep/podsweep/cleanup/internal/team
            - github.com/podsweep/podsweep/cleanup/internal/text
        kube:
          files: ["!$test", "**/cleanup/internal/kube/*"]
          list-mode: lax
          deny: *cleanup
          allow:
            - github.com/podsweep/podsweep/cleanup/argo
            - github.com/podsweep/podsweep/cleanup/pool
            - github.com/podsweep/podsweep/cleanup/internal/text
            - github.com/podsweep/podsweep/cleanup/internal/nodes
        policy:
          files: ["!$test", "**/cleanup/policy/*"]
          list-mode: lax
          deny: *cleanup
          allow:
            - github.com/podsweep/podsweep/cleanup/argo
            - github.com/podsweep/podsweep/cleanup/internal/sidecar
            - github.com/podsweep/podsweep/cleanup/internal/team
            - github.com/podsweep/podsweep/cleanup/internal/text
        argo:
          files: ["!$test", "**/cleanup/argo/*"]
          list-mode: lax
          deny: *cleanup
          allow:
            - github.com/podsweep/podsweep/cleanup/internal/sidecar
            - github.com/podsweep/podsweep/cleanup/internal/text
            - github.com/podsweep/podsweep/cleanup/internal/nodes
            - github.com/podsweep/podsweep/cleanup/internal/team
        sidecar:
          files: ["!$test", "**/cleanup/internal/sidecar/*"]
          list-mode: lax
          deny: *cleanup
          allow:
            - github.com/podsweep/podsweep/cleanup/internal/team
        team:
          files: ["!$test", "**/cleanup/internal/team/*"]
          list-mode: lax
          deny: *cleanup
          allow:
            - github.com/podsweep/podsweep/cleanup/internal/text
        leaves:
          files: ["!$test", "**/cleanup/{pool,internal/nodes,internal/stall,internal/text,internal/outage}/*"]
          list-mode: lax
          deny: *cleanup
        webhook:
          files: ["!$test", "**/cleanup/webhook/*"]
          list-mode: lax
          deny: *cleanup
          allow:
            - github.com/podsweep/podsweep/cleanup/argo
            - github.com/podsweep/podsweep/cleanup/policy
            - github.com/podsweep/podsweep/cleanup/internal/config
            - github.com/podsweep/podsweep/cleanup/internal/sidecar
        node-and-deletion:
          files: ["!$test", "**/cleanup/{node,deletion}/*"]
          list-mode: lax
          deny: *cleanup
          allow:
            - github.com/podsweep/podsweep/cleanup/argo
            - github.com/podsweep/podsweep/cleanup/policy
            - github.com/podsweep/podsweep/cleanup/pool
            - github.com/podsweep/podsweep/cleanup/internal/access
            - github.com/podsweep/podsweep/cleanup/internal/kube
            - github.com/podsweep/podsweep/cleanup/internal/outage
            - github.com/podsweep/podsweep/cleanup/internal/team
            - github.com/podsweep/podsweep/cleanup/internal/text
    exhaustive:
      # A default branch excuses no case. Reasons are open to additions, as others' enums are.
      ignore-enum-types: ^(k8s\.io/|go\.yaml\.in/|github\.com/argoproj/|syscall\.)|policy\.Reason$
    forbidigo:
      forbid:
        - pattern: ^[tb]\.Skip(f|Now)?$
          msg: a test that cannot run must fail
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments:
            - allowTypesBefore: "*testing.T,*testing.B,testing.TB"
        - name: error-return
        - name: error-strings
        - name: exported
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: var-naming
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
