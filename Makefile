# `make demo` shows lakectl at work. `make test` installs what the tests need into a cache.

GO ?= go
TESTFLAGS ?=
PACKAGES ?= ./...
PREFIX ?= /usr/local
# A tag such as v1.2.0 gives 1.2.0. Debian wants a digit first.
VERSION ?= $(or $(patsubst v%,%,$(shell git describe --tags --match 'v[0-9]*' 2>/dev/null)),0.0.0+$(or $(shell git rev-parse --short HEAD 2>/dev/null),source))
SHARE = $(DESTDIR)$(PREFIX)/share

# Tests reach only the servers that they start, and a package index.
WITH_SERVERS = AWS_EC2_METADATA_DISABLED=true LAKECTL_EXTENSION_SOURCES=pypi $(GO) run ./scripts/tools test
# Without the tag, the tests that stop at a failpoint are skipped.
GO_TEST = $(GO) test -tags failpoints -vet=off

.PHONY: build generate install dist try-dist try-clone demo picture test race fuzz interop duckdb2 clients engines soak bench lint clean

build:
	$(GO) build -ldflags '-s -w -X main.version=$(VERSION)' -o bin/ ./cmd/lakectl ./cmd/lakectl-fleet

# Rewrites completions/ and docs/commands.md.
generate: build
	bin/lakectl generate .

install: build
	bin/lakectl generate bin/generated
	install -d "$(DESTDIR)$(PREFIX)/bin" "$(SHARE)/man/man1" "$(SHARE)/bash-completion/completions" "$(SHARE)/zsh/site-functions" \
		"$(SHARE)/fish/vendor_completions.d" "$(SHARE)/doc/lakectl/docs" "$(SHARE)/doc/lakectl/deploy"
	install -m 755 bin/lakectl bin/lakectl-fleet "$(DESTDIR)$(PREFIX)/bin/"
	install -m 644 bin/generated/man/*.1 "$(SHARE)/man/man1/"
	install -m 644 completions/lakectl.bash "$(SHARE)/bash-completion/completions/lakectl"
	install -m 644 completions/_lakectl "$(SHARE)/zsh/site-functions/"
	install -m 644 completions/lakectl.fish "$(SHARE)/fish/vendor_completions.d/"
	install -m 644 README.md CHANGELOG.md LICENSE completions/lakectl.ps1 "$(SHARE)/doc/lakectl/"
	install -m 644 docs/* "$(SHARE)/doc/lakectl/docs/"
	install -m 644 deploy/* "$(SHARE)/doc/lakectl/deploy/"

dist:
	rm -rf dist
	$(MAKE) install DESTDIR=dist/root PREFIX=/usr
	$(GO) run ./scripts/dist dist $(VERSION)

# The archive, unpacked elsewhere, runs the demo with an empty home folder and no network.
try-dist: dist
	dir=$$(mktemp -d) && trap 'rm -rf "$$dir"' EXIT && tar -xzf dist/*.tar.gz -C "$$dir" && \
		(cd "$$dir"/lakectl-* && shasum -a 256 --quiet -c share/doc/lakectl/SHA256SUMS) && \
		"$$dir"/lakectl-*/bin/lakectl-fleet --version >/dev/null && \
		$(GO) run ./scripts/demo -bare "$$dir"/lakectl-*/bin/lakectl >/dev/null

# `go install` in a clone of the last commit gives a binary that runs the demo once the clone is gone.
try-clone:
	dir=$$(mktemp -d) && trap 'rm -rf "$$dir"' EXIT && git clone -q "file://$(CURDIR)" "$$dir/clone" && \
		(cd "$$dir/clone" && GOBIN="$$dir/bin" $(GO) install ./cmd/lakectl) && rm -rf "$$dir/clone" && \
		TMPDIR="$$dir" $(GO) run ./scripts/demo "$$dir/bin/lakectl" >/dev/null

demo: build
	$(GO) run ./scripts/demo bin/lakectl

# Redraws the README's picture from what the binary prints.
picture: build
	$(GO) run ./scripts/demo -picture docs/picture.svg bin/lakectl

# `make lint` runs go vet.
test:
	$(WITH_SERVERS) $(GO_TEST) -timeout 20m $(TESTFLAGS) $(PACKAGES)

# The packages that start goroutines. Of the slow ones, the tests in which work runs side by side.
SIDE_BY_SIDE = AWriterAgainstACheckpointLoop|OneTablesConflict|OneBadTable|BatchesTooLarge|AChangedByte|ImportWhileOthersCommit|HivePartitionedFolder|TestRelocate|ReadersAgree|NoReaderNeeds
race:
	$(WITH_SERVERS) $(GO_TEST) -race -timeout 20m $(TESTFLAGS) ./internal/failure ./internal/native ./internal/resultset ./internal/storage ./internal/ui
	$(WITH_SERVERS) $(GO_TEST) -race -timeout 20m $(TESTFLAGS) -run '$(SIDE_BY_SIDE)' ./internal/check ./internal/iceberg/server ./internal/lifecycle ./pkg/maintenance ./pkg/migrate

# go test takes one fuzz target at a time.
FUZZTIME ?= 1m
fuzz:
	set -e; for file in $$(grep -rl --include '*_test.go' '^func Fuzz' internal pkg); do \
		for target in $$(sed -n 's/^func \(Fuzz[A-Za-z]*\).*/\1/p' "$$file"); do \
			AWS_EC2_METADATA_DISABLED=true LAKECTL_EXTENSION_SOURCES=pypi $(GO) test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) "./$$(dirname "$$file")"; \
		done; \
	done

# The source against the driver of DuckDB 2.0, which has no extensions here: the tests that would load one are skipped.
# The plain DuckDB that makes and judges their lakes is the one of go.mod, in a process of its own.
DUCKDB2_DRIVER = github.com/duckdb/duckdb-go/v2@v2.20000.0
DUCKDB2_PACKAGES ?= $(addprefix ./internal/,catalog/... datafile engine/... failure native footer resultset sqltext tabular)
# DuckDB 2.0 interleaves the branches of a UNION ALL without an ORDER BY, which this test expects in turn.
DUCKDB2_DIFFERS = TestRowsKeepTheirOrderAcrossThreads
duckdb2:
	dir=$$(mktemp -d) && trap 'rm -rf "$$dir"' EXIT && cp go.mod go.sum "$$dir" && $(GO) build -o "$$dir/tools" ./scripts/tools && \
		$(GO) get -modfile "$$dir/go.mod" $(DUCKDB2_DRIVER) && $(GO) vet -modfile "$$dir/go.mod" -tags failpoints ./... && \
		LAKETEST_JUDGE="$$dir/tools" $(GO_TEST) -modfile "$$dir/go.mod" -skip '$(DUCKDB2_DIFFERS)' $(TESTFLAGS) $(DUCKDB2_PACKAGES)

# Real dbt and SQLMesh, which the tests install into the cache.
clients:
	LAKECTL_INTEROP=1 AWS_EC2_METADATA_DISABLED=true LAKECTL_EXTENSION_SOURCES=pypi $(GO_TEST) -run TestInterop -count 1 -timeout 30m -v $(TESTFLAGS) ./cmd/lakectl

SPARK_RUNTIME = iceberg-spark-runtime-4.1_2.13
interop: duckdb2 clients engines

# Real Spark and Trino, and Apache Iceberg's own REST catalog.
engines:
	mvn --quiet dependency:copy -Dartifact=org.apache.iceberg:$(SPARK_RUNTIME):1.11.0 -Dmdep.stripVersion -DoutputDirectory=$(CURDIR)/bin
	mvn --quiet dependency:copy -Dartifact=org.apache.iceberg:iceberg-aws-bundle:1.11.0 -Dmdep.stripVersion -DoutputDirectory=$(CURDIR)/bin
	mvn --quiet --file internal/iceberg/server/testdata/pom.xml dependency:copy-dependencies -DoutputDirectory=$(CURDIR)/bin/rest-catalog
	LAKECTL_SPARK_JAR=$(CURDIR)/bin/$(SPARK_RUNTIME).jar $(WITH_SERVERS) $(GO_TEST) -run 'Spark|TestInterop' -count 1 -p 1 -timeout 1h -v $(TESTFLAGS) \
		./pkg/migrate ./internal/iceberg/server

# The race detector has every dependency compiled again, which is too long for .ci/run.
soak: race
	LAKECTL_EVERYWHERE=1 $(MAKE) test TESTFLAGS='-timeout 1h'
	LAKECTL_SOAK=1 $(WITH_SERVERS) $(GO_TEST) -run Soak -timeout 4h -p 1 -v $(TESTFLAGS) $(PACKAGES)

BENCH ?= .
bench: build
	LAKECTL_BINARY=$(CURDIR)/bin/lakectl $(WITH_SERVERS) $(GO) test -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 3h -p 1 -v ./internal/bench ./pkg/migrate

# golangci-lint also checks formatting. A cache shared among checkouts would give it the others' paths.
lint:
	$(GO) vet -tags failpoints $(PACKAGES)
	linter=$$($(GO) run ./scripts/tools linter) && GOLANGCI_LINT_CACHE="$(CURDIR)/bin/lint-cache" "$$linter" run $(PACKAGES)
	$(GO) mod tidy -diff
	$(GO) run ./scripts/tools lint-python

clean:
	rm -rf bin dist man
