# Every target does its own set-up on Debian 12 and 13. CONTRIBUTING.md says what they cost.

export CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/ramswap
# scripts/setup.sh puts a Go here only if the host's is too old.
export PATH := $(CACHE)/go/usr/lib/go-1.24/bin:$(PATH)

BUILD_PACKAGES := ca-certificates git build-essential debhelper mmdebstrap debian-archive-keyring
LAB_PACKAGES := qemu-system-x86 qemu-utils e2fsprogs openssh-client zstd
LINT_PACKAGES := lintian shellcheck mypy flake8
GOLANGCI := v2.15.0
FABRIC_FLAG := $(if $(FABRIC),-fabric $(FABRIC))
# Only in the package's own directory does go test print as it goes.
LAB_TEST := go test -C lab -tags lab -count=1 -v $(FABRIC_FLAG)
FUZZTIME ?= 20s
SPECIMENS ?= ../shared/specimens

.PHONY: deb demo test test-unit test-sim test-specimens test-packages test-faults test-long bench bench-idle fuzz lint clean setup-build setup-lab
.NOTPARALLEL:

deb: setup-build
	packaging/build.sh $(ARCH)

demo: setup-lab deb
	@go run ./lab/demo $(FABRIC_FLAG)

test: test-unit setup-lab deb
	$(LAB_TEST) -timeout 1h -run 'TestQuick/$(ONLY)'

# The race detector moves buffers to the heap, so the counts of allocations run only without it.
test-unit: setup-build
	@scripts/setup.sh ansible-core
	/usr/bin/python3 -B -m unittest discover -s ansible/tests
	@mkdir -p build
	go test -coverpkg ./internal/client/...,./internal/target/... -coverprofile build/coverage.out ./... >build/unit.log; \
		status=$$?; sed 's/[[:space:]]*coverage: .*//' build/unit.log; exit $$status
	scripts/coverage.sh build/coverage.out
	go test -race -skip AllocatesNothing ./...

test-sim: setup-build
	go test -C internal/sim -count=1 -v -timeout 1h -run TestHistories -histories 100000
	go test -C internal/sim -count=1 -v -tags sabotage_rules -run TestEachRuleIsMissed

test-specimens: setup-build
	SPECIMENS='$(abspath $(SPECIMENS))' go test -tags specimens ./... -count=1 -run Specimen

test-packages: setup-build
	@scripts/setup.sh qemu-user
	packaging/test.sh

test-faults: setup-lab deb
	@scripts/setup.sh ansible-core
	$(LAB_TEST) -timeout 4h -run 'TestFaults/$(ONLY)'

test-long: setup-lab deb
	$(LAB_TEST) -timeout 4h -run 'TestLong/$(ONLY)'

bench: setup-lab deb
	go run ./lab/bench $(BENCHFLAGS)

bench-idle: setup-lab deb
	$(LAB_TEST) -timeout 30m -run '^$$' -bench Idle -benchtime 1x

fuzz: setup-build
	scripts/fuzz.sh $(FUZZTIME)

lint: deb
	@scripts/setup.sh $(LINT_PACKAGES)
	@test -x '$(CACHE)/lint-$(GOLANGCI)/golangci-lint' || GOTOOLCHAIN=auto GOBIN='$(CACHE)/lint-$(GOLANGCI)' \
		go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI)
	go vet -tags lab,manpages,specimens ./...
	go vet -tags sabotage_fixedlun,sabotage_nopathfence,sabotage_norescue,sabotage_kill,sabotage_smallpieces ./cmd/...
	go vet -tags sabotage_rules ./internal/sim
	'$(CACHE)/lint-$(GOLANGCI)/golangci-lint' run
	shellcheck .ci/run scripts/*.sh packaging/*.sh packaging/etc/*.sh packaging/deb/*.p*rm packaging/deb/*.postinst lab/*.sh lab/bench/*.sh lab/image/*.sh \
		lab/image/extras/*/install.sh lab/image/extras/infiniband/files/usr/local/sbin/softib-up internal/target/takeover/scripts/*.sh
	/usr/bin/python3 -m flake8 --max-line-length 140 ansible
	/usr/bin/python3 -m mypy --strict --ignore-missing-imports --cache-dir /dev/null ansible/roles
	scripts/promtool.sh check rules --lint-fatal packaging/examples/ramswap-alerts.yml
	scripts/promtool.sh test rules packaging/alerts_test.yml
	lintian --allow-root --fail-on error dist/*.deb

clean:
	rm -rf build dist

setup-build:
	@scripts/setup.sh $(BUILD_PACKAGES)

setup-lab:
	@scripts/setup.sh $(BUILD_PACKAGES) $(LAB_PACKAGES)
