PREFIX ?= /usr/local
# Tools from conda-forge go here.
EETUNE_TOOLS ?= $(HOME)/.cache/eetune-tools
export EETUNE_TOOLS

COMMIT := $(shell git rev-parse HEAD 2>/dev/null)
LDFLAGS := -s -w -X github.com/eetune/eetune/cmd/eetune/internal/cli.commit=$(COMMIT)
BUILD := CGO_ENABLED=0 go build -trimpath -ldflags '$(LDFLAGS)'
LINT := $(EETUNE_TOOLS)/lint/bin
SOURCES = $(shell git ls-files --cached --others --exclude-standard '$(1)' ':!*/testdata/v1/*')
# Tests that time real hosts get the machine to themselves.
TEST := go test -count=1 -p 1 -timeout 60m

.PHONY: build install demo test lint dist docs clean test-ansible test-faults test-freebsd test-kubernetes fuzz bench bench-kubernetes

build:
	$(BUILD) -o bin/ ./cmd/eetune ./cmd/eetune-plugin-fsgroup

install: build
	mkdir -p '$(DESTDIR)$(PREFIX)/bin' '$(DESTDIR)$(PREFIX)/libexec/eetune'
	install -m 755 bin/eetune '$(DESTDIR)$(PREFIX)/bin/'
	install -m 755 bin/eetune-plugin-fsgroup '$(DESTDIR)$(PREFIX)/libexec/eetune/'
	go run ./cmd/eetune/internal/release share '$(DESTDIR)$(PREFIX)/share'

demo:
	@testinfra/setup.sh demo
	@echo 'building bin/eetune'
	@$(BUILD) -o bin/ ./cmd/eetune
	@go run ./testinfra/demo bin/eetune

test:
	@testinfra/setup.sh test
	$(TEST) $$(command -v gcc >/dev/null && echo -race) ./remote/... ./facts/... ./plugins/... ./cmd/...
	$(TEST) ./testinfra/...

lint:
	@testinfra/setup.sh lint
	go vet -tags kubernetes ./...
	GOOS=freebsd go vet ./cmd/eetune
	go mod tidy -diff
	$(LINT)/golangci-lint run
	$(LINT)/shellcheck .ci/run $(call SOURCES,*.sh)
	$(LINT)/ruff check .
	$(LINT)/mypy

dist:
	rm -rf dist
	go run ./cmd/eetune/internal/release dist dist '$(LDFLAGS)'

docs:
	go run ./cmd/eetune/internal/release reference docs/commands.md

clean:
	rm -rf bin dist

test-ansible:
	@testinfra/setup.sh test
	@testinfra/setup.sh ansible
	for bin in /usr/bin '$(EETUNE_TOOLS)/ansible-2.16/bin' '$(EETUNE_TOOLS)/ansible-newest/bin'; do \
		PATH="$$bin:$$PATH" ansible --version </dev/null | sed -n 1p && \
		PATH="$$bin:$$PATH" $(TEST) ./testinfra/e2e -run 'Stories|HostsAgree|EveryRoute|Password|Collection' || exit; \
	done

test-faults:
	@testinfra/setup.sh test
	EETUNE_TEST_FULL=1 $(TEST) -timeout 120m -v ./testinfra/e2e -run FaultMatrix

test-freebsd:
	@test -n "$$EETUNE_TEST_FREEBSD" || { echo 'set EETUNE_TEST_FREEBSD to a disposable FreeBSD host that accepts root by key'; exit 1; }
	$(TEST) -v ./testinfra/freebsd -run Real

test-kubernetes:
	@testinfra/kubernetes/setup.sh
	$(TEST) -v -tags kubernetes -timeout 12m ./testinfra/kubernetes

FUZZTIME ?= 10m
fuzz:
	git grep -E '^func Fuzz' -- '*_test.go' | sed -E 's|/[^/]*:func (\w+).*| \1|' | while read -r package name; do \
		go test "./$$package" -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) </dev/null || exit; \
	done

# BENCH names some of: settled cures fleet50 fleet250 fleet2500 guest.
bench:
	@testinfra/setup.sh guest
	$(if $(if $(BENCH),$(filter guest,$(BENCH)),all),testinfra/bench/guest.sh)
	$(BUILD) -o bin/ ./cmd/eetune
	go run ./testinfra/bench bin/eetune $(BENCH)

bench-kubernetes:
	@testinfra/kubernetes/setup.sh
	$(TEST) -tags kubernetes -run '^$$' -bench Restart -benchtime 5x ./testinfra/kubernetes
