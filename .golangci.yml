version: "2"
linters:
  default: standard
  enable: [copyloopvar, depguard, errorlint, misspell, nolintlint, unconvert, unparam]
  settings:
    depguard:
      # Imports run one way: internal/cli, launch, detect, bind.
      rules:
        bind:
          files: ["${base-path}/bind/**", "!$test"]
          list-mode: strict
          allow: [rankbind/bind, cmp, encoding/json, errors, fmt, hash/fnv, iter, maps, math$, math/bits, path$, slices, sort, strconv, strings, unicode]
        detect:
          files: ["${base-path}/detect/**", "!$test"]
          deny: [{pkg: rankbind/launch}, {pkg: rankbind/internal}]
        launch:
          files: ["${base-path}/launch/**", "!$test"]
          deny: [{pkg: rankbind/internal}]
        render:
          files: ["${base-path}/internal/render/**", "!$test"]
          deny: [{pkg: rankbind/detect}, {pkg: rankbind/launch}, {pkg: rankbind/internal/cli}]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
