version: "2"

run:
  build-tags: [cluster]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    # The import rules of docs/architecture.md.
    depguard:
      rules:
        protocol:
          list-mode: lax
          files: ["**/protocol/**"]
          allow: [github.com/dunlin-im/dunlin/protocol]
          deny:
            - pkg: github.com/dunlin-im/dunlin
              desc: protocol imports no other part of Dunlin
        edge:
          list-mode: lax
          files: ["**/edge/**"]
          deny:
            - pkg: github.com/dunlin-im/dunlin/core
              desc: an edge reaches a core only through protocol/relay
            - pkg: github.com/dunlin-im/dunlin/tiering
              desc: an edge stores nothing
        core:
          list-mode: lax
          files: ["**/core/**"]
          deny:
            - pkg: github.com/dunlin-im/dunlin/edge
              desc: a core reaches an edge only through protocol/relay
            - pkg: github.com/dunlin-im/dunlin/tiering
              desc: cmd/dunlin hands a core its cold reader
        tiering:
          list-mode: lax
          files: ["**/tiering/**"]
          deny:
            - pkg: github.com/dunlin-im/dunlin/edge
              desc: tiering talks only to cores
        sdk:
          list-mode: lax
          files: ["**/sdk/**"]
          allow: [github.com/dunlin-im/dunlin/protocol, github.com/dunlin-im/dunlin/sdk]
          deny:
            - pkg: github.com/dunlin-im/dunlin
              desc: an SDK imports only protocol
  exclusions:
    presets: [std-error-handling]
    rules:
      # The linter misses that an unexported method's signature is that of an interface.
      - linters: [unparam]
        text: '\)\.decide - '

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/dunlin-im/dunlin]
