version: 2
project_name: commitaudit

builds:
  - main: ./cmd/commitaudit
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: [-s -w]
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64]
    hooks:
      post: go run ./release/bundle {{ .Os }}/{{ .Arch }} dist/engine_{{ .Os }}_{{ .Arch }}

archives:
  - wrap_in_directory: true
    files:
      - LICENSE
      - NOTICE
      - README.md
      - docs/**/*
      - src: dist/engine_{{ .Os }}_{{ .Arch }}/libchdb.so
        strip_parent: true

changelog:
  disable: true
