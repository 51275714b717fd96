GOLANGCI_LINT := go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
FUZZTIME ?= 20s

.PHONY: build test lint fuzz replay generate

build: ## Build bin/dunlin.
	CGO_ENABLED=0 go build -o bin/dunlin ./cmd/dunlin

# The race detector needs a C compiler; Go turns cgo off where there is none.
RACE = $(if $(filter 1,$(shell go env CGO_ENABLED)),-race,$(warning no C compiler: testing without the race detector))

test: ## Run the tests that need only Go.
	go test $(RACE) ./...
	go -C bench test $(RACE) ./...

lint: ## Check all code, and that the modules are tidy.
	$(GOLANGCI_LINT) run ./...
	cd bench && $(GOLANGCI_LINT) run ./...
	go mod tidy -diff
	go -C bench mod tidy -diff

fuzz: ## Run each fuzz test for FUZZTIME.
	@grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z]*' . | while IFS=': ' read -r file _ name; do \
		go -C "$$(dirname "$$file")" test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) || exit 1; \
	done

replay: build ## Replay the chat log LOG through a server that is killed meanwhile.
	go -C bench run ./replay -bin ../bin/dunlin "$(abspath $(or $(LOG),$(error set LOG to a JSON Lines chat log)))"

generate: ## Rebuild the generated code and docs/openapi.json. Needs protoc.
	GOBIN="$(CURDIR)/bin" go install google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
	GOBIN="$(CURDIR)/bin" go install github.com/planetscale/vtprotobuf/cmd/protoc-gen-go-vtproto@v0.6.0
	PATH="$(CURDIR)/bin:$$PATH" go generate ./...
	go test ./internal/doccheck -run TestOpenAPIFile -update
