export CGO_ENABLED := 0

COMMIT  := $(shell git describe --always --long --dirty --abbrev=12 2>/dev/null)
BUILD   := go build -trimpath -ldflags '-s -w -X skerry/cli.commit=$(COMMIT)'
LINTER  := .tools/golangci-lint-v2.12.2
NFPM    := .tools/nfpm-v2.46.3
PER_PROCESSOR := $(sort $(dir $(wildcard ./*/*_arm64.* ./*/*/*_arm64.* ./*/*/*/*_arm64.*)))

.PHONY: skerry cross dist demo check test test-long test-gpu lint bench clean

# GOARCH=arm64 builds it for the other processor.
skerry:
	$(BUILD) -o $@ .

# These packages have the code that differs between processors. The long tests build and run the whole for arm64.
cross:
	GOARCH=amd64 go vet -trimpath $(PER_PROCESSOR)
	GOARCH=arm64 go vet -trimpath $(PER_PROCESSOR)

# VERSION=1.2.3 numbers the packages, which otherwise get the commit's time and hash.
dist: skerry $(NFPM)
	rm -rf dist
	GOARCH=amd64 $(BUILD) -o dist/amd64/skerry .
	GOARCH=arm64 $(BUILD) -o dist/arm64/skerry .
	packaging/dist $(NFPM)

demo: skerry
	./skerry sandbox -- scripts/demo

# The quick loop, which installs nothing. A test that lacks root or a program is skipped.
check:
	go test -trimpath -short $$(go list ./... | grep -v /integration)

test:
	scripts/packages test
	scripts/test

test-long:
	scripts/packages test long
	scripts/test long

# It needs root, an NVIDIA card that nothing else is using, and python3.
test-gpu: skerry
	scripts/test-gpu ./skerry

bench:
	scripts/packages test
	go test -trimpath -tags long -p 1 -timeout 2h -run '^$$' -bench . -benchtime 1x ./integration ./integration/bench
	go test -trimpath -p 1 -run '^$$' -bench . ./sched ./node/history

lint: $(LINTER)
	scripts/packages lint
	go vet -trimpath -tags long ./...
	GOFLAGS="-trimpath $(GOFLAGS)" $(LINTER) run
	scripts/lint-scripts

$(LINTER):
	GOBIN=$(CURDIR)/.tools go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(subst .tools/golangci-lint-,,$@)
	mv .tools/golangci-lint $@

$(NFPM):
	GOBIN=$(CURDIR)/.tools go install github.com/goreleaser/nfpm/v2/cmd/nfpm@$(subst .tools/nfpm-,,$@)
	mv .tools/nfpm $@

clean:
	rm -rf skerry dist .tools
