GOLANGCI_LINT := go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
FUZZTIME ?= 20s

CASSANDRA_NODES ?= 1
FILES = seaweedfs
SEARCH = elasticsearch
QUEUE = kafka

.PHONY: build test test-cluster cluster cluster-stop lint fuzz bench replay replay-cluster chaos generate

build: ## Build bin/dunlin.
	CGO_ENABLED=0 go build -o bin/dunlin ./cmd/dunlin

VERSION ?= $(shell git describe --tags --always --dirty)
TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
.PHONY: release

release: ## Build an archive for each of TARGETS into bin/release, with checksums.
	deploy/release.sh '$(VERSION)' bin/release $(TARGETS)

%/node_modules/.package-lock.json: %/package-lock.json
	npm ci --prefix $* --ignore-scripts

sdk/ts/src/schema.ts: docs/openapi.json sdk/ts/node_modules/.package-lock.json
	npm run --prefix sdk/ts generate

WEB_TOOLS = web/node_modules/.package-lock.json sdk/ts/src/schema.ts
.PHONY: web lint-web test-web

web: $(WEB_TOOLS) ## Rebuild web/dist, which is committed. Needs Node.
	node web/build.js

lint-web: $(WEB_TOOLS) ## Check the TypeScript, and that the committed web/dist is not stale.
	web/node_modules/.bin/biome ci --error-on-warnings
	npm run --prefix sdk/ts check
	npm run --prefix web check
	node web/build.js --trial
	@diff -rq web/dist web/_artifacts/dist || { echo "web/dist is stale: run make web, and commit it" >&2; exit 1; }

test-web: web ## Test the TypeScript SDK, and the pages in Chromium. SCREENSHOTS=1 saves each screen.
	$(MAKE) build
	npm test --prefix sdk/ts
	npm test --prefix web

# The race detector needs a C compiler; Go turns cgo off where there is none.
RACE = $(if $(filter 1,$(shell go env CGO_ENABLED)),-race,$(warning no C compiler: testing without the race detector))

# These would take half of the time under the race detector, so they run without it unless
# RACE_ALL is set, as it is in CI.
LONG_TESTS = ^(TestCluster|Test.*EachStep|TestPagesCrossManyRowsOfGaps)$$

# The edge's guards on allocation are built only without the race detector. Without cgo
# too, they share what the other targets compile. The end-to-end tests mostly wait, so more
# run at once than a small machine has processors. Left alone, the race detector would sleep
# for a second after each package.
test: export GORACE += atexit_sleep_ms=0
test: ## Run the tests that need only Go. RACE_ALL=1 puts the longest under the race detector too.
	go test $(RACE) -parallel 4 $(if $(RACE_ALL),,-skip '$(LONG_TESTS)') ./...
	$(if $(RACE_ALL),,CGO_ENABLED=0 go test -parallel 4 -run '$(LONG_TESTS)' ./internal/e2e ./tiering/mover ./core/chat)
	CGO_ENABLED=0 go test ./edge/...
	go -C bench test $(RACE) ./...

# It picks the tests in files that need the cluster tag, and runs one package at a time,
# since each starts its own servers.
test-cluster: export CHAT_LOG = $(abspath $(LOG))
test-cluster: ## Run the tests on real servers. RUN=REGEXP picks among them, and LOG is as for replay.
	$(if $(LOG),,$(warning LOG is not set: leaving out the tests on a real chat log))
	@failed=0; files=$$(grep -rlE --include='*_test.go' '^//go:build cluster( |$$)' .); \
	for dir in $$(for file in $$files; do dirname $$file; done | sort -u); do \
		tests=$$(echo "$$files" | grep "^$$dir/[^/]*$$" | xargs sed -nE 's/^func (Test[A-Za-z0-9_]*)\(.*testing\.T\).*/\1/p' | grep -E '$(RUN)' $(if $(LOG),,| grep -v RealLog) | paste -sd '|' -); \
		[ -z "$$tests" ] || go -C $$dir test -tags cluster -count=1 -timeout 25m $(TESTFLAGS) -run "^($$tests)\$$" . || failed=1; \
	done; exit $$failed

cluster: build ## Start a local cluster in the background. docs/local-cluster.md has the options.
	@CGO_ENABLED=0 go run ./deploy/localcluster start --bin bin/dunlin --cassandra-nodes $(CASSANDRA_NODES) --files $(FILES) --search $(SEARCH) --queue $(QUEUE)

cluster-stop: ## End the local cluster, and delete its data.
	@CGO_ENABLED=0 go run ./deploy/localcluster stop

# One call of a method by a name that is not constant, in any library, makes the binary a third
# larger; cmd/dunlin/parse.go says why. kong does so in its Validate from version 1.16.
lint: ## Check all code, that the modules are tidy, and that the linker can drop unused methods.
	$(GOLANGCI_LINT) run ./...
	cd bench && $(GOLANGCI_LINT) run ./...
	go mod tidy -diff
	go -C bench mod tidy -diff
	@mkdir -p bin && CGO_ENABLED=0 go build -ldflags=-dumpdep -o bin/dunlin ./cmd/dunlin 2>bin/linked.txt
	@! grep -m1 '<ReflectMethod>' bin/linked.txt

# Left alone, a worker may spend a minute shrinking one input that did not fail.
fuzz: ## Run each fuzz test for FUZZTIME.
	@grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z]*' . | while IFS=': ' read -r file _ name; do \
		go -C "$$(dirname "$$file")" test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s || exit 1; \
	done

bench: build ## Compare Dunlin with other servers, on Linux. NATS, CENTRIFUGO and WUKONGIM are paths; BENCHFLAGS=-h lists the options.
	CGO_ENABLED=0 go -C bench build -o ../bin/ ./compare ./compare/centrifuge ./transports
	bin/compare -dunlin bin/dunlin -centrifuge bin/centrifuge -nats "$(NATS)" -centrifugo "$(CENTRIFUGO)" -wukongim "$(WUKONGIM)" $(BENCHFLAGS)
	$(if $(BENCHFLAGS),,bin/transports -bin bin/dunlin)

CHAT_LOG_PATH = "$(abspath $(or $(LOG),$(error set LOG to a JSON Lines chat log)))"

replay: build ## Replay the chat log LOG through a server that is killed meanwhile.
	go -C bench run ./replay -bin ../bin/dunlin $(CHAT_LOG_PATH)

replay-cluster: build ## Replay the chat log LOG across the edges and regions of a local cluster. HEAD=N takes N lines of each channel.
	go -C bench run ./replay -bin ../bin/dunlin -cluster -head $(or $(HEAD),0) $(CHAT_LOG_PATH)

chaos: ## Check the guarantees on a local cluster, through faults, on Linux. CHAOSFLAGS=-h lists the options.
	CGO_ENABLED=0 go -C bench build -o ../bin/ ./chaos
	bin/chaos $(CHAOSFLAGS)

.PHONY: soak
soak: build ## Check for 20 minutes that a server stays level while users come and go, on Linux. SOAKFLAGS=-h lists the options.
	CGO_ENABLED=0 go -C bench run ./soak -bin ../bin/dunlin $(SOAKFLAGS)

generate: ## Rebuild the generated code and docs/openapi.json. Needs protoc.
	GOBIN="$(CURDIR)/bin" go install google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
	GOBIN="$(CURDIR)/bin" go install github.com/planetscale/vtprotobuf/cmd/protoc-gen-go-vtproto@v0.6.0
	PATH="$(CURDIR)/bin:$$PATH" go generate ./...
	go test ./internal/doccheck -run TestOpenAPIFile -update
	go test ./deploy/capacity -run TestPageIsCurrent -update
