version: "2"

run:
  allow-parallel-runners: true
  build-tags: [failpoints]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/lakectl/lakectl]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - dupl
    - durationcheck
    - errname
    - errorlint
    - forbidigo
    - gocognit
    - gocritic
    - intrange
    - lll
    - misspell
    - modernize
    - nilnesserr
    - noctx
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  exclusions:
    presets: [std-error-handling]
    rules:
      # Only the top three rows, the tests and their tools print.
      - path: ^(cmd|scripts|internal/(ui|config|laketest))/|_test\.go$
        linters: [forbidigo]
        text: only cmd
      - path: ^internal/(reclaim|storage)/|^internal/ownership/marker\.go$|_test\.go$
        linters: [forbidigo]
        text: only internal/reclaim
      - path: _test\.go$
        linters: [gocognit, dupl, unparam]
      # Every exported name of the public library has a comment. Elsewhere a clear name will do.
      - path-except: ^pkg/[a-z]+/[a-z_]+\.go$
        linters: [revive]
        text: should have comment
  settings:
    lll:
      line-length: 140
      tab-width: 4
    misspell:
      ignore-rules: [stichting]
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(fmt\.Print.*|print|println|os\.Std(out|err)|log\.(Print|Fatal|Panic).*|os\.Exit)$
          msg: only cmd and internal/ui print or exit
        - pattern: ^storage\.Client\.Delete$
          msg: only internal/reclaim deletes a lake's files
    depguard:
      # internal/rules holds the imports among our own packages against docs/architecture.md.
      rules:
        display:
          files: ["**/pkg/**", "**/internal/**", "!**/internal/ui/**", "!**/internal/config/**", "!**/cmd/internal/**"]
          list-mode: lax
          deny:
            - { pkg: github.com/spf13, desc: only the top three rows know of the command line }
            - { pkg: charm.land, desc: only the top three rows display }
            - { pkg: github.com/olekukonko, desc: only the top three rows display }
            - { pkg: github.com/schollz/progressbar, desc: only the top three rows display }
        product:
          files: ["!$test", "!**/internal/laketest/**", "!**/internal/icebergtest/**", "!**/scripts/**"]
          list-mode: lax
          deny:
            - { pkg: github.com/lakectl/lakectl/internal/laketest, desc: it is for tests }
            - { pkg: github.com/apache/iceberg-go/table, desc: it adds 60 MB and 100 ms to every command }
            - { pkg: github.com/apache/iceberg-go/catalog, desc: it adds 60 MB and 100 ms to every command }
            - { pkg: charm.land/lipgloss/v2/compat, desc: it queries the terminal at start }
        commands:
          files: ["**/cmd/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: database/sql, desc: commands hold no SQL }
            - { pkg: github.com/duckdb, desc: commands hold no SQL }
            - { pkg: github.com/lakectl/lakectl/internal/catalog, desc: commands call the library }
            - { pkg: github.com/lakectl/lakectl/internal/session, desc: commands call the library }
            - { pkg: github.com/lakectl/lakectl/internal/datafile, desc: commands call the library }
            - { pkg: github.com/lakectl/lakectl/internal/reclaim, desc: commands call the library }
        laketest:
          files: ["**/internal/laketest/**"]
          list-mode: lax
          allow:
            - github.com/lakectl/lakectl/internal/engine/extension
            - github.com/lakectl/lakectl/internal/failpoint
            - github.com/lakectl/lakectl/internal/laketest
          deny:
            - { pkg: github.com/lakectl/lakectl, desc: the judge shares no code with what it judges }
