version: "2"

run:
  build-tags: [browser, clients, consul, e2e, root, upgrade]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nilerr
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    staticcheck:
      # ST1005: some errors are capitalised because Consul's clients match their text.
      checks: [all, -ST1005, -ST1003, -QF1008]
  exclusions:
    presets: [std-error-handling]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]
