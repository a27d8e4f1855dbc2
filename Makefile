# The Kubernetes release that the test cluster runs. Empty means the default in test/install.
KUBERNETES ?=
# The Argo release to build from its module, such as v4.0.5. Empty means the one in go.mod.
ARGO ?=
# Instead of ARGO, a folder with a release that is already built: bin/workflow-controller, bin/argoexec and src.
ARGO_DIR ?=
# Set to true, it turns on the init-less pods of Argo 4.1 in every test.
INITLESS ?=
# A regular expression that selects tests, as in go test -run.
RUN ?= .
# How many end-to-end tests share the cluster at once.
PARALLEL ?= 8
# Extra flags for go test, such as -v.
TESTFLAGS ?=
# The versions of client-go that make test-client-go tries. None can be older than the one in go.mod.
CLIENT_GO ?= v0.33.13 v0.37.4

# The seed of the soak and of the differential test.
SEED ?= 1
# How many workflows the soak runs at least.
WORKFLOWS ?= 300
# A regular expression that selects the differential test's workflows by their path in Argo's module.
ONLY ?=
# A regular expression that selects its trials by their kind, such as 'status lags'.
KIND ?=
# The part of the differential test to run, above 0 and at most 1.
SHARE ?= 1
# Checks the differential test itself: argo compares Argo with Argo and should pass, planted harms one run in three and should fail.
CONTROL ?=
# Set to true, it runs podsweep webhook in the differential test.
WEBHOOK ?= false
# Where make bench writes its data and its chart, and its flags, such as -parts=stops.
BENCH_OUT ?= bin/bench
BENCHFLAGS ?=

# The chart names the release. Any commit but its tag adds its own ID, as in v0.1.0+g1a2b3c4.dirty.
APP_VERSION = $(shell sed -n 's/^appVersion: *//p' charts/podsweep/Chart.yaml | tr -d '"')
COMMIT = $(shell git describe --always --dirty=.dirty --exclude '*' 2>/dev/null)
TAGGED = $(filter $(APP_VERSION),$(shell git describe --tags --exact-match --dirty 2>/dev/null))
VERSION ?= $(or $(TAGGED),$(APP_VERSION)$(addprefix +g,$(COMMIT)))
RELEASE = $(firstword $(subst +, ,$(VERSION)))

# What make dist builds, where it goes, and with which flags for go build.
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST ?= dist
DISTFLAGS ?= -trimpath
# The repository whose releases the krew manifest points to.
HOMEPAGE ?= https://github.com/podsweep/podsweep
# What make image builds, with which tool, and extra flags such as --platform linux/arm64 or --build-arg BUILDER=...
IMAGE ?= podsweep:$(RELEASE)
IMAGE_TOOL ?= $(shell docker info >/dev/null 2>&1 && echo docker || echo buildah)
IMAGEFLAGS ?=

GOLANGCI_LINT_VERSION := 2.12.2
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/podsweep
GOLANGCI_LINT_HOME := $(CACHE)/golangci-lint-$(GOLANGCI_LINT_VERSION)
GOLANGCI_LINT := $(GOLANGCI_LINT_HOME)/bin/golangci-lint
CYCLONEDX_VERSION := 1.10.0
CYCLONEDX := $(CACHE)/cyclonedx-gomod-$(CYCLONEDX_VERSION)/cyclonedx-gomod

export CGO_ENABLED := 0
export KUBERNETES ARGO ARGO_DIR INITLESS

.PHONY: build test compat test-client-go e2e e2e-argo4 e2e-wide e2e-upgrade lint docs demo demo-picture soak soak-short differential differential-sample bench image dist e2e-image e2e-library

build:
	go build -o bin/ ./cmd/podsweep

test:
	CGO_ENABLED=1 go test -race -run '$(value RUN)' $(TESTFLAGS) ./...

# Rewrites the reference tables. make test checks that they are current.
docs:
	go test ./cmd/podsweep ./test/manual -run '^TestReference' -update

# What has been released still works. It needs no history: test/compat/testdata holds the record.
compat:
	go test -tags compat -run '^Test(Released|Version1)' ./test/compat ./cmd/... ./cleanup/...

# Each version is required in a copy of go.mod. Go raises it silently if another module needs a later one, hence the check.
test-client-go:
	set -e; copy=$$(mktemp -d); trap 'rm -r "$$copy"' EXIT; \
	for version in $(CLIENT_GO); do \
		cp go.mod go.sum "$$copy"; \
		go mod edit -require k8s.io/client-go@$$version "$$copy/go.mod"; \
		go list -modfile "$$copy/go.mod" -mod=mod -deps -test ./executor >/dev/null; \
		used=$$(go list -modfile "$$copy/go.mod" -m -f '{{.Version}}' k8s.io/client-go); \
		[ "$$used" = $$version ] || { echo "Go selects client-go $$used, not $$version" >&2; exit 1; }; \
		echo "client-go $$used"; \
		go test -modfile "$$copy/go.mod" -run '$(value RUN)' $(TESTFLAGS) ./executor; \
	done

# Given no package, go test shows output as it comes. The time limit leaves room for the first run, which builds Argo.
E2E = -tags e2e -parallel $(PARALLEL) -timeout 60m -run '$(value RUN)' $(TESTFLAGS)
# One test runs make dist, and the cluster has no network to fetch its tools over.
e2e: $(CYCLONEDX)
	go test -C test/e2e $(E2E)
	go test -C test/e2e/lifecycle $(E2E)

# What only Argo 4 does. It uses v4.0.5 unless ARGO or ARGO_DIR is given.
e2e-argo4:
	ARGO=$(or $(ARGO),$(if $(ARGO_DIR),,v4.0.5)) go test -C test/e2e/argo4 $(E2E)

# Two nodes behind Konnectivity, containerd 2, nginx, HAProxy, the Cloud SQL proxy and Kueue. The first run builds them, which is too slow for .ci/run.
e2e-wide:
	go test -C test/e2e/wide $(E2E)

# It builds the last release, which takes the git history and is too slow for .ci/run.
RELEASED ?= 1a15634
e2e-upgrade:
	set -e; released=$$(mktemp -d); trap 'rm -r "$$released"' EXIT; \
	git archive --output "$$released/source.tar" $(RELEASED); tar -xf "$$released/source.tar" -C "$$released"; \
	go build -C "$$released" -o podsweep ./cmd/podsweep; \
	go test -C test/e2e $(E2E) -tags e2e,upgrade -run 'TestUpgrade|TestRollback' -released "$$released"

# The linter's cache holds paths, so one that checkouts share reports the files of another.
lint: export GOLANGCI_LINT_CACHE := $(CACHE)/lint$(CURDIR)
lint: $(GOLANGCI_LINT)
	go vet -tags e2e,compat,upgrade ./...
	$(GOLANGCI_LINT) run --allow-serial-runners ./...

# The demo needs neither speed nor a debugger, and optimising takes much of the compiler's time.
demo:
	@[ "$$(uname -s)" = Linux ] || { echo 'The demo runs a real kubelet, so it needs Linux: run it as root in a Debian virtual machine. Here, try make test.' >&2; exit 1; }
	@[ "$$(id -u)" = 0 ] || { echo 'The demo runs a real kubelet, so it needs root. Run: sudo env "PATH=$$PATH" make demo' >&2; exit 1; }
	GOFLAGS="$$(go env GOFLAGS) '-gcflags=all=-N -l -dwarf=false'" go run ./test/demo/launch $(DEMOFLAGS)

# The picture in the README, from a real run.
demo-picture: DEMOFLAGS = -picture docs/demo.svg
demo-picture: demo

SOAK = go test -C test/soak -tags e2e -v -timeout 60m $(TESTFLAGS) -seed $(SEED)
soak:
	$(SOAK) -workflows $(WORKFLOWS)

# Each shape of workflow and each kind of fault, once.
soak-short:
	$(SOAK)

DIFFERENTIAL = go test -C test/differential -tags e2e -v -timeout 90m -run TestDifferential -seed $(SEED) -only '$(value ONLY)' -kind '$(value KIND)' \
	-share $(SHARE) -control '$(CONTROL)' -webhook=$(WEBHOOK) $(TESTFLAGS)
differential:
	$(DIFFERENTIAL)

# One small workflow for each feature.
differential-sample:
	$(DIFFERENTIAL) -sample

bench:
	go test -c -o '$(BENCH_OUT)/' ./executor ./cleanup/loop/sweep ./cleanup/kube
	go run -tags e2e ./test/bench -out '$(BENCH_OUT)' $(BENCHFLAGS)

# buildah 1.28 leaves BUILDPLATFORM empty in FROM, and would then want a builder of the target's architecture.
BUILDPLATFORM = $(if $(filter %buildah,$(IMAGE_TOOL)),--build-arg BUILDPLATFORM=linux/$(shell uname -m))
image:
	$(IMAGE_TOOL) build $(BUILDPLATFORM) --build-arg VERSION=$(VERSION) --tag $(IMAGE) $(IMAGEFLAGS) .

# make e2e leaves a Helm in the cache.
HELM ?= $(or $(shell command -v helm),$(wildcard $(CACHE)/helm/bin/helm),$(error make dist needs Helm: put it on PATH))
SHA256SUM = $(or $(shell command -v sha256sum),shasum -a 256)
# It has to be GNU tar, which macOS calls gtar.
TAR ?= tar
SOURCE_DATE_EPOCH ?= $(or $(shell git log -1 --format=%ct 2>/dev/null),0)
dist: $(CYCLONEDX)
	$(foreach name,DIST DISTFLAGS PLATFORMS VERSION RELEASE HOMEPAGE SOURCE_DATE_EPOCH HELM TAR SHA256SUM CYCLONEDX,$(name)='$($(name))') .ci/dist

# These two compile Kubernetes' client afresh, which is too slow for .ci/run.
e2e-image:
	go test -C test/release $(E2E) -run TestImage

e2e-library:
	test/release/swap-argo.sh '$(CACHE)/swapped-argo'
	SWAPPED_ARGO='$(CACHE)/swapped-argo/argo' go test -C test/release $(E2E) -run TestLibrary

# The rename keeps an interrupted install from passing for a finished one.
$(GOLANGCI_LINT):
	rm -rf $(GOLANGCI_LINT_HOME) $(GOLANGCI_LINT_HOME).partial
	if command -v micromamba >/dev/null; then \
		micromamba create -qy -p $(GOLANGCI_LINT_HOME).partial --override-channels -c conda-forge golangci-lint=$(GOLANGCI_LINT_VERSION); \
	else \
		GOBIN=$(GOLANGCI_LINT_HOME).partial/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION); \
	fi
	mv $(GOLANGCI_LINT_HOME).partial $(GOLANGCI_LINT_HOME)

$(CYCLONEDX):
	GOBIN=$(@D) go install github.com/CycloneDX/cyclonedx-gomod/cmd/cyclonedx-gomod@v$(CYCLONEDX_VERSION)
