PREFIX ?= /usr/local
# Tools from conda-forge go here.
EETUNE_TOOLS ?= $(HOME)/.cache/eetune-tools
export EETUNE_TOOLS

COMMIT := $(shell git rev-parse HEAD 2>/dev/null)
LDFLAGS := -s -w -X github.com/eetune/eetune/cmd/eetune/internal/cli.commit=$(COMMIT)
BUILD := CGO_ENABLED=0 go build -trimpath -ldflags '$(LDFLAGS)'
LINT := $(EETUNE_TOOLS)/lint/bin
SOURCES = $(shell git ls-files --cached --others --exclude-standard '$(1)' ':!*/testdata/v1/*')
TEST := GORACE=atexit_sleep_ms=0 go test -count=1 -p 1 -timeout 60m
NEWEST := $(EETUNE_TOOLS)/ansible-newest/bin
CORES := /usr/bin $(foreach core,2.16 2.19 2.20 newest,'$(EETUNE_TOOLS)/ansible-$(core)/bin')
PYTEST := -B -m pytest -q -p no:cacheprovider plugins/ansible/tests
FOR_PROJECTS := EETUNE_TOOLS='$(EETUNE_TOOLS)/projects' PATH='$(NEWEST)':"$$PATH"
UNDER_NEWEST := FactUse|ItsOwnCommandLine|Secrets|WhatCaused|TestStories/^(hosts|module)$$|SpeedUps|Altered|VersionOneOne|EnableForAUser|Registered|ProvenSaved|ProfileHas|ResultsAre/^(everyday|respawn|unseen|passwords)$$
ANSIBLE_UNITS := ./cmd/eetune/internal/ansible/inventory ./cmd/eetune/internal/ansible/cmdline

.PHONY: build install demo test test-quick test-hosts lint wheel dist docs clean test-ansible test-fast test-cure test-install test-profile test-logins test-faults test-selinux test-freebsd test-kubernetes fuzz bench bench-projects bench-profile bench-kubernetes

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

# Most of these tests wait for a target, so more run at once than there are CPUs. Those that time a real Python come first, in e2e.
test:
	@testinfra/setup.sh test
	@testinfra/setup.sh newest
	$(TEST) -p 3 -parallel 4 $$(command -v gcc >/dev/null && echo -race) ./remote/... ./facts/... ./plugins/... ./cmd/...
	if /usr/bin/python3 -c 'import ansible' 2>/dev/null; then /usr/bin/python3 $(PYTEST); fi
	$(TEST) -parallel 4 ./testinfra/e2e
	$(TEST) -p 2 -parallel 3 $$(go list ./testinfra/... | grep -v /e2e)
	if [ -x '$(NEWEST)/ansible' ]; then '$(NEWEST)/python' $(PYTEST) && \
		PATH='$(NEWEST)':"$$PATH" $(TEST) -p 2 -parallel 3 $(ANSIBLE_UNITS) ./testinfra/fast ./testinfra/profile ./testinfra/cure ./testinfra/e2e \
		-run '$(UNDER_NEWEST)'; fi

# It needs no set-up and no root. pytest runs on a Python that has it and Ansible.
test-quick:
	go test -short ./...
	@for python in '$(NEWEST)/python' python3 /usr/bin/python3; do \
		if "$$python" -c 'import pytest, ansible' 2>/dev/null; then exec "$$python" $(PYTEST); fi; \
	done; echo 'skipped plugins/ansible/tests: no Python here has pytest and ansible-core'; [ "$$CI" != true ]

lint:
	@testinfra/setup.sh lint
	go vet -tags kubernetes ./...
	GOOS=freebsd go vet ./cmd/eetune
	go mod tidy -diff
	$(LINT)/golangci-lint run
	$(LINT)/shellcheck .ci/run $(call SOURCES,*.sh)
	$(LINT)/ruff check .
	$(LINT)/mypy

wheel:
	go run ./cmd/eetune/internal/release wheel dist '$(LDFLAGS)'

dist:
	rm -rf dist
	go run ./cmd/eetune/internal/release dist dist '$(LDFLAGS)'

docs:
	go run ./cmd/eetune/internal/release reference docs/commands.md

clean:
	rm -rf bin dist

# In the stories, a deprecation warning from any Ansible process is a failure.
test-ansible: test-logins
	for bin in $(CORES); do \
		PATH="$$bin:$$PATH" ansible --version </dev/null | sed -n 1p && \
		PATH="$$bin:$$PATH" $(TEST) -parallel 4 ./testinfra/e2e -run 'Stories|HostsAgree|EveryRoute|Password|Collection' && \
		PATH="$$bin:$$PATH" $(TEST) -p 2 -parallel 3 $(ANSIBLE_UNITS) ./cmd/eetune/internal/host ./testinfra/profile || exit; \
	done

test-fast:
	@testinfra/setup.sh test
	@testinfra/setup.sh ansible
	@testinfra/setup.sh roles
	@testinfra/setup.sh testing
	for bin in $(CORES); do \
		PATH="$$bin:$$PATH" ansible --version </dev/null | sed -n 1p && \
		PATH="$$bin:$$PATH" EETUNE_TEST_FULL=1 $(TEST) -parallel 3 ./testinfra/fast -skip Public || exit; \
	done
	$(if $(DEVSEC)$(KUBESPRAY)$(GEERLINGGUY),testinfra/setup.sh projects && $(FOR_PROJECTS) EETUNE_TEST_FULL=1 $(TEST) ./testinfra/fast -run Public)

test-cure:
	@testinfra/setup.sh test
	EETUNE_TEST_FULL=1 $(TEST) -v ./testinfra/cure -skip PublicProjects
	$(if $(DEVSEC)$(KUBESPRAY)$(GEERLINGGUY),testinfra/setup.sh projects && $(FOR_PROJECTS) EETUNE_TEST_FULL=1 $(TEST) -v ./testinfra/cure -run PublicProjects)

test-install:
	@testinfra/setup.sh test
	@testinfra/setup.sh newest
	@testinfra/setup.sh installers
	EETUNE_TEST_FULL=1 $(TEST) ./testinfra/install

test-profile:
	@testinfra/setup.sh test
	@testinfra/setup.sh roles
	EETUNE_TEST_FULL=1 $(TEST) -v ./testinfra/profile -skip PublicProjects
	$(if $(DEVSEC)$(KUBESPRAY)$(GEERLINGGUY),testinfra/setup.sh projects && $(FOR_PROJECTS) EETUNE_TEST_FULL=1 $(TEST) -v ./testinfra/profile -run PublicProjects)

test-logins:
	@testinfra/setup.sh test
	@testinfra/setup.sh ansible
	for bin in $(CORES); do \
		PATH="$$bin:$$PATH" ansible --version </dev/null | sed -n 1p && \
		PATH="$$bin:$$PATH" EETUNE_TEST_FULL=1 $(TEST) ./cmd/eetune/internal/ansible/inventory ./testinfra/logins || exit; \
	done

test-faults:
	@testinfra/setup.sh test
	@testinfra/setup.sh testing
	EETUNE_TEST_FULL=1 $(TEST) ./cmd/eetune/internal/store/journal -run RacingAppends
	EETUNE_TEST_FULL=1 $(TEST) -timeout 120m -v ./testinfra/e2e -run FaultMatrix

test-hosts:
	@testinfra/setup.sh test
	EETUNE_TEST_FULL=1 $(TEST) -parallel 4 ./testinfra/e2e ./testinfra/freebsd -skip FaultMatrix

test-selinux:
	@testinfra/setup.sh test
	@testinfra/setup.sh selinux
	@testinfra/selinux/guest.sh
	EETUNE_TEST_FULL=1 $(TEST) -v ./testinfra/selinux

test-freebsd:
	@test -n "$$EETUNE_TEST_FREEBSD" || { echo 'set EETUNE_TEST_FREEBSD to a disposable FreeBSD host that accepts root by key'; exit 1; }
	$(TEST) -timeout 120m -v ./testinfra/freebsd -run Real

test-kubernetes:
	@testinfra/kubernetes/setup.sh
	$(TEST) -v -tags kubernetes -timeout 12m ./testinfra/kubernetes

FUZZTIME ?= 10m
fuzz:
	git grep -E '^func Fuzz' -- '*_test.go' | sed -E 's|/[^/]*:func (\w+).*| \1|' | while read -r package name; do \
		go test "./$$package" -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) </dev/null || exit; \
	done

# BENCH names some of those in testinfra/bench/main.go. MITOGEN may name the ansible_mitogen folder of a newer Mitogen than Debian's,
# and EARLIER another eetune to race.
bench:
	@testinfra/setup.sh peers
	@testinfra/setup.sh guest
	$(if $(if $(BENCH),$(filter guest,$(BENCH)),all),testinfra/bench/guest.sh)
	$(BUILD) -o bin/ ./cmd/eetune
	go run ./testinfra/bench bin/eetune $(BENCH)

# DEVSEC, KUBESPRAY and GEERLINGGUY name the folders of public projects; see docs/performance.md.
bench-projects:
	@testinfra/setup.sh projects
	$(BUILD) -o bin/ ./cmd/eetune
	$(FOR_PROJECTS) MITOGEN="$${MITOGEN:-$$(echo '$(NEWEST)'/../lib/python3.*/site-packages/ansible_mitogen | cut -d' ' -f1)}" go run ./testinfra/bench bin/eetune $(or $(BENCH),projects)

bench-profile:
	@testinfra/setup.sh test
	$(TEST) -run '^$$' -bench 'Recording$$|Explaining' -benchtime 5x ./testinfra/profile
	$(if $(DEVSEC)$(KUBESPRAY)$(GEERLINGGUY),testinfra/setup.sh projects && $(FOR_PROJECTS) $(TEST) -run '^$$' -bench PublicProjects -benchtime 2x ./testinfra/profile)

bench-kubernetes:
	@testinfra/kubernetes/setup.sh
	$(TEST) -tags kubernetes -run '^$$' -bench Restart -benchtime 5x ./testinfra/kubernetes
