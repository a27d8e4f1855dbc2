# The soak's seed, and how many workflows it runs at least.
SEED ?= 1
WORKFLOWS ?= 300

export CGO_ENABLED := 0

.PHONY: soak soak-short

SOAK = go test -C test/soak -tags e2e -v -timeout 60m $(TESTFLAGS) -seed $(SEED)
soak:
	$(SOAK) -workflows $(WORKFLOWS)

# Each shape of workflow and each kind of fault, once.
soak-short:
	$(SOAK)
