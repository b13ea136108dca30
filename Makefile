TOOLS := $(or $(SKINK_TOOLS),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/skink-dev)
TARGETS := linux/amd64 linux/arm64 linux/arm darwin/arm64 windows/amd64

export CGO_ENABLED := 0

.PHONY: build setup lint cross test bench
.NOTPARALLEL:

build:
	go build -trimpath -o skink ./cmd/skink

setup:
	@scripts/setup

lint: setup
	"$(TOOLS)/bin/golangci-lint" run ./...

cross:
	@set -e; for target in $(TARGETS); do \
		echo "go build for $$target"; \
		GOOS=$${target%/*} GOARCH=$${target#*/} go build ./...; \
	done

# After setup every tool is there, so a test that misses one fails instead of skipping.
test: setup lint cross
	SKINK_REQUIRE_TOOLS=1 go test -timeout 15m ./...

bench: setup
	go run ./bench
