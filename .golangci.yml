version: "2"

run:
  build-tags: [browser, clients, consul, e2e, root, upgrade]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - intrange
    - misspell
    - nilerr
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    # The layers of docs/architecture.md, lowest first. Each rule lists all of Muster's packages
    # that its files may import, as prefixes. No entry of a list may be a prefix of another.
    depguard:
      rules:
        1-lib:
          list-mode: lax
          files: ["**/internal/lib/**", "!$test"]
          allow: [muster/internal/lib/]
          deny: &above
            - {pkg: muster/, desc: "this layer may not import it; see docs/architecture.md"}
        2-model:
          list-mode: lax
          files: ["**/internal/model/**", "!$test"]
          allow: [muster/internal/lib/codec]
          deny: *above
        3-core:
          list-mode: lax
          files: ["**/internal/acl/**", "**/internal/state/**", "**/internal/filter/**", "**/internal/mesh/entry/**",
            "**/internal/mesh/chain/**", "**/internal/mesh/intention/**", "**/internal/mesh/spiffe/**", "**/internal/mesh/explain/**", "!$test"]
          allow: [muster/internal/lib/, muster/internal/model,
            muster/internal/acl, muster/internal/filter,
            muster/internal/mesh/entry, muster/internal/mesh/chain, muster/internal/mesh/intention, muster/internal/mesh/spiffe]
          deny: *above
        4-decisions:
          list-mode: lax
          files: ["**/internal/server/lifecycle/**", "**/internal/doctor/diagnose/**", "!$test"]
          allow: [muster/internal/model, muster/internal/acl, muster/internal/state]
          deny: *above
        5-op:
          list-mode: lax
          files: ["**/internal/op/**", "!$test"]
          allow: [muster/internal/lib/, muster/internal/model, muster/internal/acl, muster/internal/state,
            muster/internal/filter, muster/internal/doctor/diagnose, muster/internal/op, muster/internal/mesh/explain,
            muster/internal/mesh/entry, muster/internal/mesh/chain, muster/internal/mesh/intention, muster/internal/mesh/spiffe]
          deny: *above
        6-rpc:
          list-mode: lax
          files: ["**/internal/rpc/**", "!$test"]
          allow: [muster/internal/lib/, muster/internal/model, muster/internal/acl, muster/internal/state,
            muster/internal/filter, muster/internal/doctor/diagnose, muster/internal/op, muster/internal/rpc,
            muster/internal/mesh/entry, muster/internal/mesh/chain, muster/internal/mesh/intention, muster/internal/mesh/spiffe]
          deny: *above
        7-view:
          list-mode: lax
          files: ["**/internal/view/**", "!$test"]
          allow: [muster/internal/lib/, muster/internal/model, muster/internal/acl, muster/internal/state,
            muster/internal/filter, muster/internal/doctor/diagnose, muster/internal/op, muster/internal/rpc,
            muster/internal/view,
            muster/internal/mesh/entry, muster/internal/mesh/chain, muster/internal/mesh/intention, muster/internal/mesh/spiffe]
          deny: *above
        8-security-and-gossip:
          list-mode: lax
          files: ["**/internal/security/**", "**/internal/gossip/**", "!$test"]
          allow: [muster/internal/lib/, muster/internal/model, muster/internal/acl, muster/internal/state,
            muster/internal/filter, muster/internal/doctor/diagnose, muster/internal/op, muster/internal/rpc,
            muster/internal/view, muster/internal/security/, muster/internal/gossip,
            muster/internal/mesh/entry, muster/internal/mesh/chain, muster/internal/mesh/intention, muster/internal/mesh/spiffe]
          deny: *above
        9-node-doctor-and-mesh:
          list-mode: lax
          files: ["**/internal/node/**", "**/internal/doctor/**", "**/internal/mesh/**", "!$test"]
          allow: [muster/internal/lib/, muster/internal/model, muster/internal/acl, muster/internal/state,
            muster/internal/filter, muster/internal/op, muster/internal/rpc, muster/internal/view,
            muster/internal/security/, muster/internal/gossip, muster/internal/node/, muster/internal/doctor,
            muster/internal/mesh/]
          deny: *above
        10-server:
          list-mode: lax
          files: ["**/internal/server/**", "!$test"]
          allow: [muster/internal/lib/, muster/internal/model, muster/internal/acl, muster/internal/state,
            muster/internal/filter, muster/internal/op, muster/internal/rpc, muster/internal/view,
            muster/internal/security/, muster/internal/gossip, muster/internal/node/, muster/internal/doctor,
            muster/internal/server,
            muster/internal/mesh/]
          deny: *above
        10-api:
          list-mode: lax
          files: ["**/internal/api/**", "!$test"]
          allow: [muster/internal/lib/, muster/internal/model, muster/internal/acl, muster/internal/state,
            muster/internal/filter, muster/internal/op, muster/internal/rpc, muster/internal/view,
            muster/internal/security/, muster/internal/gossip, muster/internal/node/, muster/internal/doctor,
            muster/internal/api/,
            muster/internal/mesh/]
          deny: *above
        10-config-and-migrate:
          list-mode: lax
          files: ["**/internal/config/**", "**/internal/migrate/**", "!$test"]
          allow: [muster/internal/lib/, muster/internal/model, muster/internal/acl, muster/internal/state,
            muster/internal/filter, muster/internal/op, muster/internal/rpc, muster/internal/view,
            muster/internal/security/, muster/internal/gossip, muster/internal/node/, muster/internal/doctor,
            muster/internal/migrate/,
            muster/internal/mesh/]
          deny: *above
        11-agent:
          list-mode: lax
          files: ["**/internal/agent/**", "!$test"]
          deny:
            - {pkg: muster/internal/cli, desc: "this layer may not import it; see docs/architecture.md"}
            - {pkg: muster/test/, desc: "it is for tests"}
        no-io:
          list-mode: lax
          files: ["**/internal/model/**", "**/internal/acl/**", "**/internal/state/**", "**/internal/server/lifecycle/**",
            "**/internal/doctor/diagnose/**", "**/internal/mesh/entry/**", "**/internal/mesh/chain/**", "**/internal/mesh/intention/**",
            "**/internal/mesh/spiffe/**", "**/internal/mesh/plan/*.go", "**/internal/mesh/plan/compile/**", "**/internal/mesh/explain/**", "!$test"]
          allow: [net/netip, net/url, net/textproto, muster/internal/lib/codec, muster/internal/lib/hcltext, muster/internal/lib/loose]
          deny:
            - {pkg: net, desc: &no-io "this package does no I/O, and gives the same result for the same input"}
            - {pkg: os, desc: *no-io}
            - {pkg: syscall, desc: *no-io}
            - {pkg: log, desc: *no-io}
            - {pkg: math/rand, desc: *no-io}
            - {pkg: crypto/rand, desc: *no-io}
            - {pkg: muster/internal/lib/, desc: *no-io}
        one-hcl-reader:
          list-mode: lax
          files: ["**/internal/**", "!**/internal/lib/hcltext/**", "!$test"]
          deny:
            - {pkg: github.com/hashicorp/hcl, desc: &hcltext "use lib/hcltext, which limits nesting"}
            - {pkg: github.com/tailscale/hujson, desc: *hcltext}
    errcheck:
      # A bufio.Writer keeps its first error, which Flush reports.
      exclude-functions: [(*bufio.Writer).Write, (*bufio.Writer).WriteString, (*bufio.Writer).WriteByte]
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: this package reads no clock, so take the time as an argument
        - pattern: ^context\.With(Timeout|Deadline)
          msg: this package reads no clock, so take the time as an argument
    staticcheck:
      # ST1005: some errors are capitalised because Consul's clients match their text.
      checks: [all, -ST1005, -ST1003, -QF1008]
  exclusions:
    presets: [std-error-handling]
    rules:
      # Only the packages that do no I/O are kept from the clock, and not their tests.
      - linters: [forbidigo]
        path-except: (^|/)internal/(model|acl|state|server/lifecycle|doctor/diagnose|mesh/(entry|chain|intention|spiffe|plan/compile|explain))/
      - linters: [forbidigo]
        path: _test\.go$

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]
