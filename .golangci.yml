version: "2"
run:
  build-tags: [lab, manpages, specimens]
linters:
  default: standard
  enable: [depguard, errorlint, forbidigo, gocritic, misspell, nolintlint, revive, unconvert, unparam]
  settings:
    depguard:
      rules:
        deciding-is-pure:
          files: ["**/internal/target/plan/**", "**/internal/client/machine/**", "**/internal/*/config/**", "**/cmd/**"]
          deny:
            - pkg: golang.org/x/sys/unix
              desc: system calls belong in the package of their kernel interface
    errcheck:
      # Only for what was opened to be read, or is already written.
      exclude-functions: ["(*os.File).Close", "(net.Conn).Close", "(*golang.org/x/crypto/ssh.Session).Close"]
    forbidigo:
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep)$
          msg: a scenario can be paused, so it goes by its lab's clock
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      - linters: [forbidigo]
        path-except: ^lab/[^/]*_test\.go$
      - linters: [forbidigo]
        path: ^lab/(suite|idle)_test\.go$
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
