version: "2"

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    errcheck:
      # A buffered writer keeps its first error for Flush, and a file that was only read has none to lose.
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - (*bufio.Writer).Write
        - (*bufio.Writer).WriteByte
        - (*bufio.Writer).WriteString
        - (*os.File).Close
        - (*github.com/skink-profiler/skink/internal/object.File).Close
    misspell:
      mode: restricted
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # A package may import only those of skink's packages that its rule lists, and their
      # subpackages. Tests are exempt. docs/architecture.md gives the reasons.
      rules:
        everywhere:
          files: ["!$test", "!**/bench/**", "!**/test/**", "!**/internal/testenv/**"]
          deny:
            - pkg: debug/dwarf
              desc: symbols/dwarf reads DWARF
            - pkg: github.com/skink-profiler/skink/internal/testenv
              desc: it is for tests and benchmarks
            - pkg: github.com/skink-profiler/skink/test
              desc: it is for tests and benchmarks
        main:
          list-mode: lax
          files: ["**/cmd/skink/**", "!$test"]
          deny: &other-packages
            - pkg: github.com/skink-profiler/skink/
              desc: the layout in .golangci.yml does not allow it
          allow:
            - github.com/skink-profiler/skink/internal/cli
        below-cli:
          files: ["**/internal/**", "!$test"]
          deny:
            - pkg: github.com/skink-profiler/skink/internal/cli
              desc: only main calls the command line
        no-io:
          files: ["**/internal/unwind/**", "**/internal/symbols/dwarf/**", "**/internal/profile/**", "**/internal/calltree/**", "!$test"]
          deny:
            - pkg: os
              desc: this package works on what it is handed
            - pkg: net
              desc: this package works on what it is handed
        leaves:
          files: ["**/internal/addr/**", "**/internal/bomb/**", "**/internal/cache/**", "**/internal/cursor/**", "**/internal/terminal/**", "**/internal/atomicfile/**", "**/internal/launch/inherit/**", "**/internal/mounts/**", "!$test"]
          deny: *other-packages
        launch:
          list-mode: lax
          files: ["**/internal/launch/**", "!$test"]
          deny: *other-packages
          allow:
            - github.com/skink-profiler/skink/internal/launch
        arch:
          list-mode: lax
          files: ["**/internal/arch/**", "!$test"]
          deny: *other-packages
          allow:
            - github.com/skink-profiler/skink/internal/addr
        profile:
          list-mode: lax
          files: ["**/internal/profile/**", "!$test"]
          deny: *other-packages
          allow:
            - github.com/skink-profiler/skink/internal/addr
            - github.com/skink-profiler/skink/internal/profile
        object:
          list-mode: lax
          files: ["**/internal/object/**", "!$test"]
          deny: *other-packages
          allow:
            - github.com/skink-profiler/skink/internal/mounts
            - github.com/skink-profiler/skink/internal/bomb
            - github.com/skink-profiler/skink/internal/cache
            - github.com/skink-profiler/skink/internal/addr
            - github.com/skink-profiler/skink/internal/arch
            - github.com/skink-profiler/skink/internal/cursor
            - github.com/skink-profiler/skink/internal/object
        cab:
          list-mode: lax
          files: ["**/internal/cab/**", "**/internal/srcsrv/**", "!$test"]
          deny: *other-packages
          allow:
            - github.com/skink-profiler/skink/internal/bomb
            - github.com/skink-profiler/skink/internal/cursor
        locate:
          list-mode: lax
          files: ["**/internal/locate/**", "!$test"]
          deny: *other-packages
          allow:
            - github.com/skink-profiler/skink/internal/arch
            - github.com/skink-profiler/skink/internal/cab
            - github.com/skink-profiler/skink/internal/cache
            - github.com/skink-profiler/skink/internal/locate
            - github.com/skink-profiler/skink/internal/object
        gopcln:
          list-mode: lax
          files: ["**/internal/gopcln/**", "!$test"]
          deny: *other-packages
          allow:
            - github.com/skink-profiler/skink/internal/addr
            - github.com/skink-profiler/skink/internal/cursor
        unwind:
          list-mode: lax
          files: ["**/internal/unwind/**", "!$test"]
          deny: *other-packages
          allow:
            - github.com/skink-profiler/skink/internal/addr
            - github.com/skink-profiler/skink/internal/arch
            - github.com/skink-profiler/skink/internal/cursor
            - github.com/skink-profiler/skink/internal/gopcln
            - github.com/skink-profiler/skink/internal/unwind
        breakpad:
          list-mode: lax
          files: ["**/internal/breakpad/**", "!$test"]
          deny: *other-packages
          allow:
            - github.com/skink-profiler/skink/internal/addr
            - github.com/skink-profiler/skink/internal/arch
            - github.com/skink-profiler/skink/internal/cursor
            - github.com/skink-profiler/skink/internal/unwind/framedata
            - github.com/skink-profiler/skink/internal/unwind/rule
        symbols:
          list-mode: lax
          files: ["**/internal/symbols/**", "!$test"]
          deny: *other-packages
          allow:
            - github.com/skink-profiler/skink/internal/addr
            - github.com/skink-profiler/skink/internal/arch
            - github.com/skink-profiler/skink/internal/breakpad
            - github.com/skink-profiler/skink/internal/cursor
            - github.com/skink-profiler/skink/internal/gopcln
            - github.com/skink-profiler/skink/internal/object
            - github.com/skink-profiler/skink/internal/symbols
        module:
          list-mode: lax
          files: ["**/internal/module/**", "!$test"]
          deny: *other-packages
          allow:
            - github.com/skink-profiler/skink/internal/addr
            - github.com/skink-profiler/skink/internal/arch
            - github.com/skink-profiler/skink/internal/breakpad
            - github.com/skink-profiler/skink/internal/gopcln
            - github.com/skink-profiler/skink/internal/locate
            - github.com/skink-profiler/skink/internal/object
            - github.com/skink-profiler/skink/internal/srcsrv
            - github.com/skink-profiler/skink/internal/symbols
            - github.com/skink-profiler/skink/internal/unwind
        event:
          list-mode: lax
          files: ["**/internal/event/**", "!$test"]
          deny: *other-packages
          allow:
            - github.com/skink-profiler/skink/internal/addr
            - github.com/skink-profiler/skink/internal/arch
            - github.com/skink-profiler/skink/internal/profile
            - github.com/skink-profiler/skink/internal/unwind
        procfs:
          list-mode: lax
          files: ["**/internal/procfs/**", "!$test"]
          deny: *other-packages
          allow:
            - github.com/skink-profiler/skink/internal/addr
            - github.com/skink-profiler/skink/internal/event
        source:
          list-mode: lax
          files: ["**/internal/source/**", "!$test"]
          deny: *other-packages
          allow:
            - github.com/skink-profiler/skink/internal/addr
            - github.com/skink-profiler/skink/internal/arch
            - github.com/skink-profiler/skink/internal/cursor
            - github.com/skink-profiler/skink/internal/event
            - github.com/skink-profiler/skink/internal/launch
            - github.com/skink-profiler/skink/internal/object
            - github.com/skink-profiler/skink/internal/procfs
            - github.com/skink-profiler/skink/internal/profile
            - github.com/skink-profiler/skink/internal/source
            - github.com/skink-profiler/skink/internal/symbols/kallsyms
            - github.com/skink-profiler/skink/internal/unwind
        process:
          list-mode: lax
          files: ["**/internal/process/**", "!$test"]
          deny: *other-packages
          allow:
            - github.com/skink-profiler/skink/internal/mounts
            - github.com/skink-profiler/skink/internal/addr
            - github.com/skink-profiler/skink/internal/arch
            - github.com/skink-profiler/skink/internal/event
            - github.com/skink-profiler/skink/internal/locate
            - github.com/skink-profiler/skink/internal/module
            - github.com/skink-profiler/skink/internal/object
            - github.com/skink-profiler/skink/internal/procfs
            - github.com/skink-profiler/skink/internal/source/peek
            - github.com/skink-profiler/skink/internal/unwind
        jit:
          list-mode: lax
          files: ["**/internal/jit/*.go", "!$test"]
          deny: *other-packages
          allow:
            - github.com/skink-profiler/skink/internal/addr
            - github.com/skink-profiler/skink/internal/cursor
        runtimes:
          list-mode: lax
          files: ["**/internal/jit/runtimes/**", "!$test"]
          deny: *other-packages
          allow:
            - github.com/skink-profiler/skink/internal/mounts
            - github.com/skink-profiler/skink/internal/object
            - github.com/skink-profiler/skink/internal/event
            - github.com/skink-profiler/skink/internal/procfs
        markers:
          list-mode: lax
          files: ["**/internal/markers/**", "!$test"]
          deny: *other-packages
          allow:
            - github.com/skink-profiler/skink/internal/cursor
            - github.com/skink-profiler/skink/internal/event
            - github.com/skink-profiler/skink/internal/markers
            - github.com/skink-profiler/skink/internal/procfs
        journal:
          list-mode: lax
          files: ["**/internal/journal/**", "!$test"]
          deny: *other-packages
          allow:
            - github.com/skink-profiler/skink/internal/addr
            - github.com/skink-profiler/skink/internal/cursor
            - github.com/skink-profiler/skink/internal/profile
        labels:
          list-mode: lax
          files: ["**/internal/labels/**", "!$test"]
          deny: *other-packages
          allow:
            - github.com/skink-profiler/skink/internal/addr
            - github.com/skink-profiler/skink/internal/arch
            - github.com/skink-profiler/skink/internal/cursor
            - github.com/skink-profiler/skink/internal/gopcln
            - github.com/skink-profiler/skink/internal/module
            - github.com/skink-profiler/skink/internal/symbols
            - github.com/skink-profiler/skink/internal/unwind
        symbolicate:
          list-mode: lax
          files: ["**/internal/symbolicate/**", "!$test"]
          deny: *other-packages
          allow:
            - github.com/skink-profiler/skink/internal/labels
            - github.com/skink-profiler/skink/internal/addr
            - github.com/skink-profiler/skink/internal/module
            - github.com/skink-profiler/skink/internal/profile
            - github.com/skink-profiler/skink/internal/symbols
        record:
          list-mode: lax
          files: ["**/internal/record/**", "!$test"]
          deny: *other-packages
          allow:
            - github.com/skink-profiler/skink/internal/mounts
            - github.com/skink-profiler/skink/internal/labels
            - github.com/skink-profiler/skink/internal/addr
            - github.com/skink-profiler/skink/internal/arch
            - github.com/skink-profiler/skink/internal/event
            - github.com/skink-profiler/skink/internal/jit
            - github.com/skink-profiler/skink/internal/journal
            - github.com/skink-profiler/skink/internal/launch
            - github.com/skink-profiler/skink/internal/locate
            - github.com/skink-profiler/skink/internal/markers
            - github.com/skink-profiler/skink/internal/module
            - github.com/skink-profiler/skink/internal/object
            - github.com/skink-profiler/skink/internal/process
            - github.com/skink-profiler/skink/internal/procfs
            - github.com/skink-profiler/skink/internal/profile
            - github.com/skink-profiler/skink/internal/source
            - github.com/skink-profiler/skink/internal/symbolicate
            - github.com/skink-profiler/skink/internal/symbols
            - github.com/skink-profiler/skink/internal/unwind
        doctor:
          list-mode: lax
          files: ["**/internal/doctor/**", "!$test"]
          deny: *other-packages
          allow:
            - github.com/skink-profiler/skink/internal/cache
            - github.com/skink-profiler/skink/internal/locate
            - github.com/skink-profiler/skink/internal/module
            - github.com/skink-profiler/skink/internal/object
            - github.com/skink-profiler/skink/internal/procfs
            - github.com/skink-profiler/skink/internal/record
            - github.com/skink-profiler/skink/internal/source/perfevent
            - github.com/skink-profiler/skink/internal/symbols
        backtrace:
          list-mode: lax
          files: ["**/internal/backtrace/**", "!$test"]
          deny: *other-packages
          allow:
            - github.com/skink-profiler/skink/internal/labels
            - github.com/skink-profiler/skink/internal/addr
            - github.com/skink-profiler/skink/internal/arch
            - github.com/skink-profiler/skink/internal/event
            - github.com/skink-profiler/skink/internal/locate
            - github.com/skink-profiler/skink/internal/object
            - github.com/skink-profiler/skink/internal/process
            - github.com/skink-profiler/skink/internal/procfs
            - github.com/skink-profiler/skink/internal/source
            - github.com/skink-profiler/skink/internal/symbols
            - github.com/skink-profiler/skink/internal/terminal
            - github.com/skink-profiler/skink/internal/unwind
        calltree:
          list-mode: lax
          files: ["**/internal/calltree/**", "!$test"]
          deny: *other-packages
          allow:
            - github.com/skink-profiler/skink/internal/addr
            - github.com/skink-profiler/skink/internal/profile
        format:
          list-mode: lax
          files: ["**/internal/format/**", "!$test"]
          deny: *other-packages
          allow:
            - github.com/skink-profiler/skink/internal/bomb
            - github.com/skink-profiler/skink/internal/addr
            - github.com/skink-profiler/skink/internal/atomicfile
            - github.com/skink-profiler/skink/internal/calltree
            - github.com/skink-profiler/skink/internal/cursor
            - github.com/skink-profiler/skink/internal/format
            - github.com/skink-profiler/skink/internal/profile
            - github.com/skink-profiler/skink/internal/terminal
        exporter:
          list-mode: lax
          files: ["**/internal/exporter/**", "!$test"]
          deny: *other-packages
          allow:
            - github.com/skink-profiler/skink/internal/cursor
            - github.com/skink-profiler/skink/internal/format/otlp
            - github.com/skink-profiler/skink/internal/profile
            - github.com/skink-profiler/skink/internal/terminal
        disasm:
          list-mode: lax
          files: ["**/internal/disasm/**", "!$test"]
          deny: *other-packages
          allow:
            - github.com/skink-profiler/skink/internal/addr
            - github.com/skink-profiler/skink/internal/arch
            - github.com/skink-profiler/skink/internal/cursor
            - github.com/skink-profiler/skink/internal/unwind/code
            - github.com/skink-profiler/skink/internal/unwind/prologue/arm
        server:
          list-mode: lax
          files: ["**/internal/server/**", "!$test"]
          deny: *other-packages
          allow:
            - github.com/skink-profiler/skink/internal/addr
            - github.com/skink-profiler/skink/internal/arch
            - github.com/skink-profiler/skink/internal/disasm
            - github.com/skink-profiler/skink/internal/locate
            - github.com/skink-profiler/skink/internal/module
            - github.com/skink-profiler/skink/internal/object
            - github.com/skink-profiler/skink/internal/server
            - github.com/skink-profiler/skink/internal/symbols
            - github.com/skink-profiler/skink/internal/calltree
            - github.com/skink-profiler/skink/internal/format/firefox
            - github.com/skink-profiler/skink/internal/profile
        diff:
          list-mode: lax
          files: ["**/internal/diff/**", "!$test"]
          deny: *other-packages
          allow:
            - github.com/skink-profiler/skink/internal/calltree
            - github.com/skink-profiler/skink/internal/profile
        report:
          list-mode: lax
          files: ["**/internal/report/**", "!$test"]
          deny: *other-packages
          allow:
            - github.com/skink-profiler/skink/internal/calltree
            - github.com/skink-profiler/skink/internal/diff
            - github.com/skink-profiler/skink/internal/profile
            - github.com/skink-profiler/skink/internal/terminal

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [github.com/skink-profiler/skink]
