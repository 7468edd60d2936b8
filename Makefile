# Each target first installs whatever it needs: see scripts/setup.

# A toolchain that set-up has just installed is not on the caller's PATH yet.
CACHE := $(or $(TICKLINE_CACHE_DIR),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tickline)
export PATH := $(or $(CARGO_HOME),$(HOME)/.cargo)/bin:$(CACHE)/go/bin:$(CACHE)/node/bin:$(PATH)

# Tests and benchmarks run on MySQL 8.4 wherever micromamba can fetch it, whatever else is installed.
MICROMAMBA := $(or $(MAMBA_EXE),$(shell command -v micromamba))
ON_MYSQL = TICKLINE_MYSQLD="$(or $(TICKLINE_MYSQLD),$(if $(MICROMAMBA),micromamba))"

# The tests must not reach the developer's own installation.
unexport TICKLINE_SERVER TICKLINE_TOKEN

.PHONY: run test lint console docs reference bench chaos recovery planted-bugs upgrade soak fuzz

# With exec, no shell stands between Ctrl-C and Tickline.
run:
	@scripts/setup
	@exec cargo run --locked -- dev --data-dir .tickline

# Most tests spend their time waiting for a fire time, so more run at once than there are cores. Those of the bridge
# fill a small machine with executors, and run apart.
RUST_TEST_THREADS ?= 4
test:
	@scripts/setup test
	$(ON_MYSQL) RUST_TEST_THREADS=$(RUST_TEST_THREADS) cargo test --workspace --locked --no-fail-fast -- --skip bridge::
	$(ON_MYSQL) RUST_TEST_THREADS=2 cargo test --workspace --locked --no-fail-fast --tests -- bridge::
	$(ON_MYSQL) sdks/with-servers console/run test
	$(ON_MYSQL) sdks/with-servers sdks/check

lint:
	@scripts/setup lint
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --test upgrade --test soak --locked -- -D warnings
	git grep --untracked -lzE '^#!.*[/ ](ba)?sh$$' -- ':!*.md' ':!*.rs' | xargs -0 shellcheck
	tools="$$(scripts/example-dependencies python)/bin" && cd examples/python && \
		"$$tools/ruff" format --check && "$$tools/ruff" check && "$$tools/mypy" && \
		cd ../../core/tests/oracle && "$$tools/ruff" format --check && "$$tools/ruff" check
	tools="$$(scripts/example-dependencies python)/bin" && cd tests/fuzz/api && \
		"$$tools/ruff" format --check --no-cache && "$$tools/ruff" check --no-cache
	"$$(tests/oidc/dependencies)/.bin/prettier" --check tests/oidc/provider.js
	scripts/planted-bugs --check
	console/run lint
	tests/xxl-job/lint
	cd tests/robfig && test -z "$$(gofmt -l .)" && go vet ./...

# Bundles the console's source into admin/console, which is committed so that a build needs no Node.js.
console:
	@scripts/setup lint
	console/run build

# Builds the manual into target/book, and checks its links.
docs:
	@scripts/setup docs
	scripts/check-docs

# Rewrites the snapshots of the public surface, and then the manual's pages that are made from them.
reference:
	@scripts/setup
	TICKLINE_BLESS=1 cargo test --workspace --locked --test published
	$(ON_MYSQL) TICKLINE_BLESS=1 cargo test --workspace --locked --test it snapshots::
	TICKLINE_BLESS=1 cargo test --workspace --locked --test it manual::reference

# Tickline beside its peers: see docs/performance.md. ARGS=--help lists the choices.
bench:
	@scripts/setup test
	$(ON_MYSQL) cargo bench --workspace --locked --bench pipeline -- $(ARGS)

# Faults under load, then graceful restarts alone: see docs/reliability.md.
SEED = 1
FAULTS = 200
RUNS = 200000
chaos:
	@scripts/setup test
	$(ON_MYSQL) CHAOS_SEED=$(SEED) CHAOS_FAULTS=$(FAULTS) CHAOS_RUNS=$(RUNS) \
		CHAOS_GRACEFUL_FAULTS=$$(($(FAULTS) / 5)) CHAOS_GRACEFUL_RUNS=$$(($(RUNS) / 10)) \
		cargo test --release --workspace --locked --test chaos -- --nocapture --test-threads 1

# Each kind of fault alone, or those in ONLY, timed at a load that two cores can carry: see docs/reliability.md.
ONLY = tour
recovery:
	@scripts/setup test
	$(ON_MYSQL) CHAOS_SEED=$(SEED) CHAOS_ONLY=$(ONLY) CHAOS_LOAD=light \
		cargo test --release --workspace --locked --test chaos -- --nocapture faults_under_load

# Whether memory, descriptors, threads and tables level off, at RATE runs a second: see docs/reliability.md.
MINUTES = 60
RATE = 16
soak:
	@scripts/setup test
	$(ON_MYSQL) SOAK_MINUTES=$(MINUTES) SOAK_RATE=$(RATE) cargo test --workspace --locked --test soak -- --nocapture

# Plants bugs in a copy of the code, and fails unless the fault harness reports each.
planted-bugs:
	$(ON_MYSQL) scripts/planted-bugs

# A live upgrade from the first release, which is built from its commit: see docs/upgrading.md.
upgrade:
	@scripts/setup test
	old="$$(scripts/first-release)" && $(ON_MYSQL) TICKLINE_FIRST_RELEASE="$$old" \
		cargo test --workspace --locked --test upgrade -- --nocapture

# Each parser for FUZZ_SECONDS, and then the API for API_SECONDS: see docs/contributing.md.
FUZZ_SECONDS = 60
API_SECONDS = 600
fuzz:
	@scripts/setup test
	$(ON_MYSQL) FUZZ_SEED=$(SEED) FUZZ_SECONDS=$(FUZZ_SECONDS) \
		cargo test --workspace --locked --test fuzz -- --include-ignored --skip campaign:: --nocapture
	$(ON_MYSQL) tests/fuzz/api/run $(SEED) $(API_SECONDS)
