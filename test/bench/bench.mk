# Where make bench writes its data and its chart.
BENCH_OUT ?= bin/bench
# Flags for test/bench, such as -parts=stops. -help lists them.
BENCHFLAGS ?=

.PHONY: bench
bench:
	CGO_ENABLED=0 go test -c -o '$(BENCH_OUT)/' ./executor ./cleanup
	CGO_ENABLED=0 go run -tags e2e ./test/bench -out '$(BENCH_OUT)' $(BENCHFLAGS)
