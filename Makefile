# `make demo` shows lakectl at work. `make test` installs what the tests need into a cache.

GO ?= go
TESTFLAGS ?=
PACKAGES ?= ./...

# Tests reach only the servers that they start, and a package index.
WITH_SERVERS = AWS_EC2_METADATA_DISABLED=true LAKECTL_EXTENSION_SOURCES=pypi $(GO) run ./scripts/tools test

.PHONY: build demo test soak bench lint clean

build:
	$(GO) build -o bin/lakectl ./cmd/lakectl

demo: build
	$(GO) run ./scripts/demo bin/lakectl

test:
	$(WITH_SERVERS) $(GO) test -timeout 20m $(TESTFLAGS) $(PACKAGES)

soak:
	LAKECTL_SOAK=1 $(WITH_SERVERS) $(GO) test -run Soak -timeout 2h -v ./pkg/maintenance

BENCH ?= .
bench: build
	LAKECTL_BINARY=$(CURDIR)/bin/lakectl $(WITH_SERVERS) $(GO) test -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 2h -v ./internal/bench

# golangci-lint also checks formatting and the layering.
lint:
	$(GO) vet $(PACKAGES)
	linter=$$($(GO) run ./scripts/tools linter) && "$$linter" run $(PACKAGES)
	$(GO) mod tidy -diff

clean:
	rm -rf bin dist
