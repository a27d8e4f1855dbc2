# The Kubernetes release that the test cluster runs.
KUBERNETES ?= 1.34.3
# A regular expression that selects tests, as in go test -run.
RUN ?= .
# How many end-to-end tests share the cluster at once.
PARALLEL ?= 6
# Extra flags for go test, such as -v.
TESTFLAGS ?=

GOLANGCI_LINT_VERSION := 2.12.2
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/podsweep
GOLANGCI_LINT_HOME := $(CACHE)/golangci-lint-$(GOLANGCI_LINT_VERSION)
GOLANGCI_LINT := $(GOLANGCI_LINT_HOME)/bin/golangci-lint

export CGO_ENABLED := 0
export KUBERNETES

.PHONY: build test e2e lint demo

build:
	go build -o bin/ ./cmd/podsweep

test:
	CGO_ENABLED=1 go test -race -run '$(value RUN)' $(TESTFLAGS) ./...

# Given no package, go test shows output as it comes. The time limit leaves room for the first run, which builds Argo.
E2E = -tags e2e -parallel $(PARALLEL) -timeout 60m -run '$(value RUN)' $(TESTFLAGS)
e2e:
	go test -C test/e2e $(E2E)
	go test -C test/e2e/lifecycle $(E2E)

lint: $(GOLANGCI_LINT)
	go vet -tags e2e ./...
	$(GOLANGCI_LINT) run --allow-serial-runners ./...

demo:
	go run ./test/demo

# The rename keeps an interrupted install from passing for a finished one.
$(GOLANGCI_LINT):
	rm -rf $(GOLANGCI_LINT_HOME) $(GOLANGCI_LINT_HOME).partial
	if command -v micromamba >/dev/null; then \
		micromamba create -qy -p $(GOLANGCI_LINT_HOME).partial --override-channels -c conda-forge golangci-lint=$(GOLANGCI_LINT_VERSION); \
	else \
		GOBIN=$(GOLANGCI_LINT_HOME).partial/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION); \
	fi
	mv $(GOLANGCI_LINT_HOME).partial $(GOLANGCI_LINT_HOME)
