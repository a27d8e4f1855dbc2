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
              desc: it links a template engine; cleanup/facts/argo/names.go has the names
            - pkg: k8s.io/cli-runtime/pkg/genericclioptions
              desc: it links kustomize; clientcmd binds the same flags
        # Imports run down this list: each folder is denied those above it.
        serve:
          files: ["**/cleanup/serve/**"]
          deny: [&command {pkg: github.com/podsweep/podsweep/cleanup/command}]
        loop:
          files: ["**/cleanup/loop/**"]
          deny: [*command, &serve {pkg: github.com/podsweep/podsweep/cleanup/serve}]
        kube:
          files: ["**/cleanup/kube/**"]
          # The pool imports nothing of podsweep's, and the client waits at its limiter.
          list-mode: lax
          allow: [github.com/podsweep/podsweep/cleanup/loop/pool]
          deny: [*command, *serve, &loop {pkg: github.com/podsweep/podsweep/cleanup/loop}]
        policy:
          files: ["**/cleanup/policy/**"]
          deny: [*command, *serve, *loop, &kube {pkg: github.com/podsweep/podsweep/cleanup/kube}]
        settings:
          files: ["**/cleanup/settings/**"]
          deny: [*command, *serve, *loop, *kube, &policy {pkg: github.com/podsweep/podsweep/cleanup/policy}]
        facts:
          files: ["**/cleanup/facts/**"]
          deny: [*command, *serve, *loop, *kube, *policy, {pkg: github.com/podsweep/podsweep/cleanup/settings}]
        leaves:
          files: ["**/cleanup/text/**", "**/executor/**"]
          deny: [{pkg: github.com/podsweep/podsweep/cleanup}]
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
