PREFIX ?= /usr/local
ARCHES ?= amd64 arm64 ppc64le
VERSION = $(lastword $(shell ./rankbind --version))

# Static, and without the flag library's Markdown: both start faster. keepsignals
# reads the runtime's record of the signals that were ignored, which the linker must allow.
BUILD = CGO_ENABLED=0 go build -trimpath -tags urfave_cli_no_docs,keepsignals -ldflags='-s -checklinkname=0'
NFPM ?= go run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
SOURCES = go.mod go.sum $(wildcard cmake/*.cmake) $(shell find . -name '*.go' -not -name '*_test.go')
TO = $(DESTDIR)$(PREFIX)

.PHONY: all install dist docs gpu-test bench fuzz clean

all: rankbind build/rankbind.1

rankbind: $(SOURCES)
	$(BUILD) -o $@ .

build/rankbind.1: $(SOURCES)
	mkdir -p build
	go run ./internal/gendoc man >$@

install: all
	install -D -m 755 rankbind "$(TO)/bin/rankbind"
	install -D -m 644 build/rankbind.1 "$(TO)/share/man/man1/rankbind.1"
	./rankbind completion bash | install -D -m 644 /dev/stdin "$(TO)/share/bash-completion/completions/rankbind"
	./rankbind completion zsh | install -D -m 644 /dev/stdin "$(TO)/share/zsh/site-functions/_rankbind"
	./rankbind completion fish | install -D -m 644 /dev/stdin "$(TO)/share/fish/vendor_completions.d/rankbind.fish"
	install -D -m 644 -t "$(TO)/share/doc/rankbind" LICENSE README.md CHANGELOG.md
	install -D -m 644 -t "$(TO)/share/doc/rankbind/docs" docs/*
	umask 022 && "$(TO)/bin/rankbind" cmake-package "$(TO)/share/cmake/rankbind"

# Only the binary differs between architectures.
dist: all
	rm -rf build/stage dist
	mkdir dist
	$(MAKE) install DESTDIR=build/stage PREFIX=/usr
	for arch in $(ARCHES); do \
		GOOS=linux GOARCH=$$arch $(BUILD) -o build/stage/usr/bin/rankbind . && \
		name=rankbind-$(VERSION)-linux-$$arch && \
		tar -czf dist/$$name.tar.gz -C build/stage --owner=0 --group=0 --transform "s/^usr/$$name/" usr && \
		for kind in deb rpm; do \
			ARCH=$$arch VERSION=$(VERSION) $(NFPM) package --config nfpm.yaml --packager $$kind --target dist || exit; \
		done || exit; \
	done

docs: rankbind
	go run ./internal/gendoc markdown >docs/options.md
	./rankbind plan --topology polaris -n 4 --format svg >docs/polaris.svg

# A folder to carry to a machine that has an NVIDIA GPU and a C compiler, but no Go.
gpu-test: rankbind
	CGO_ENABLED=0 go test -c -o build/gpu-test/gpu.test ./e2e/gpu
	cp rankbind examples/probe.c e2e/gpu/testdata/client.c build/gpu-test

bench:
	go test -run '^$$' -bench 'Map|Commands|Guest|Gigabyte' -timeout 30m ./bind ./e2e ./internal/summary
	go test -run '^$$' -bench 'Launch|Tree|Adapters|Claims' -benchtime 500x ./e2e
	go test -run '^$$' -bench 'Check|Follow$$' -benchtime 10x ./e2e
	go test -run '^$$' -bench 'Meeting|Crowd|NextCommand|Farm|HandOver|Mixed' -benchtime 3x -timeout 30m ./e2e
	go test -run '^$$' -bench Gain -benchtime 5x -timeout 30m ./e2e

FUZZTIME ?= 30s
fuzz:
	grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z]*' . | while IFS=: read -r file target; do \
		go test -run '^$$' -fuzz "^$${target#func }$$" -fuzztime $(FUZZTIME) "$${file%/*}" || exit; \
	done

clean:
	rm -rf rankbind build dist

.DELETE_ON_ERROR:
