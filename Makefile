BINARY   := target/release/file-manager-mcp
FIXTURES := target/fixtures
PEERS    := target/peers
CLIENTS  := host/tests/clients
FUZZ     := host/fuzz
PYTHON_SDK := host/templates/python
PYTHON   ?= python3
VENV_BIN := $(if $(filter Windows_NT,$(OS)),Scripts,bin)

export PATH := $(CURDIR)/target/node/bin:$(CURDIR)/$(PEERS)/bin:$(PATH)

.PHONY: build run test suite test-authors lint audit bench soak fuzz dist try-dist fixtures rust-fixtures wasm node

build: wasm
	@cargo build --release --locked >&2

run: build
	@$(BINARY)

wasm:
	@rustup target list --installed | grep -q wasm32-wasip2 || rustup target add wasm32-wasip2 >&2

node:
	@node -e 'process.exit(+(parseInt(process.versions.node) < 26))' 2>/dev/null \
	  || micromamba create --yes --quiet --prefix $(CURDIR)/target/node --channel conda-forge nodejs=26 \
	  || { echo "This needs Node 26 or later." >&2; exit 1; }

# Tests

test: fixtures $(CLIENTS)/node_modules $(CLIENTS)/.venv $(PEERS)/bin/rg
	cargo test --locked --package file-manager-policy --package file-manager-sdk --package file-manager-common
	cargo test --locked

# The black-box tests alone, once `make test` has set them up. ONLY=undo picks some.
suite:
	cargo test --locked --test suite $(ONLY)

# Follows docs/plugins.md in each language, with packages from their registries. Takes minutes.
test-authors: wasm node
	cargo test --locked --test suite tutorials -- --ignored

lint: wasm target/linters $(FUZZ)/Cargo.lock
	cargo fmt --all --check
	cargo fmt --manifest-path $(FUZZ)/Cargo.toml --check
	cargo clippy --locked --all-targets -- -D warnings
	cargo clippy --locked --workspace --exclude file-manager-mcp --target wasm32-wasip2 -- -D warnings
	cargo clippy --locked --package file-manager-policy --package file-manager-sdk \
	  --package file-manager-common --tests -- -D warnings
	cargo clippy --manifest-path $(FUZZ)/Cargo.toml --target-dir target -- -D warnings
	RUSTDOCFLAGS='-D warnings' cargo doc --locked --no-deps --lib --document-private-items \
	  --package file-manager-mcp --package file-manager-policy --package file-manager-sdk
	target/linters/$(VENV_BIN)/ruff check
	target/linters/$(VENV_BIN)/ruff format --check
	for directory in tools/examples/csv-summary $(PYTHON_SDK) $(PYTHON_SDK)/file_manager; do \
	  MYPYPATH=target/linters/bindings:$(PYTHON_SDK) target/linters/$(VENV_BIN)/mypy --strict --follow-imports silent $$directory/*.py || exit 1; \
	done

# Needs cargo-deny, and network access for the advisory database.
audit:
	cargo deny --locked --workspace check

target/linters: wit/tool.wit $(PYTHON_SDK)/world.wit
	$(PYTHON) -m venv --clear $@
	$@/$(VENV_BIN)/pip install --quiet ruff==0.17.8 mypy==2.5.0 componentize-py==0.26.0
	$@/$(VENV_BIN)/componentize-py --wit-path wit --wit-path wit/settings --wit-path wit/temporary \
	  --wit-path $(PYTHON_SDK)/world.wit --world local:tool/tool bindings $@/bindings

%/node_modules: %/package-lock.json | node
	cd $* && npm ci --no-audit --no-fund --ignore-scripts
	@touch $@

$(CLIENTS)/.venv: $(CLIENTS)/requirements.txt
	$(PYTHON) -m venv $@ && $@/$(VENV_BIN)/pip install --quiet --requirement $<
	@touch $@

# Components for the tests

RUST_FIXTURES := probe probe-extractor probe-sdk subtitles-extractor frozen-wit find-duplicates show-changes
CSV_SUMMARY   := tools/examples/csv-summary

fixtures: rust-fixtures $(patsubst %,$(FIXTURES)/%.wasm,csv-summary unclosed-file status new-rust new-extractor new-python new-js)

rust-fixtures: wasm
	cargo build --locked --profile tool --target wasm32-wasip2 $(RUST_FIXTURES:%=--package %)
	mkdir -p $(FIXTURES)
	$(foreach name,$(RUST_FIXTURES),cp target/wasm32-wasip2/tool/$(subst -,_,$(name)).wasm $(FIXTURES)/$(name).wasm &&) true

PYTHON_SDK_FILES := $(wildcard $(PYTHON_SDK)/*.* $(PYTHON_SDK)/file_manager/*.py)
BUILD_PYTHON      = cd $(<D) && $(PYTHON) $(CURDIR)/$(PYTHON_SDK)/build.py && mv $(@F) $(CURDIR)/$@

$(FIXTURES)/csv-summary.wasm: $(CSV_SUMMARY)/app.py $(PYTHON_SDK_FILES) | rust-fixtures
	$(BUILD_PYTHON)

$(FIXTURES)/unclosed-file.wasm: host/tests/unclosed-file/app.py $(PYTHON_SDK_FILES) | $(FIXTURES)/csv-summary.wasm
	$(BUILD_PYTHON)

$(FIXTURES)/status.wasm: tools/examples/status/tool.js | rust-fixtures node
	cd $(<D) && npm run build
	mv $(<D)/status.wasm $@

$(FIXTURES)/new-%.wasm: host/src/cli/commands/new.rs $(PYTHON_SDK_FILES) \
                        $(wildcard host/templates/*/*.* host/templates/js/sdk/* tools/sdk/src/*) | rust-fixtures node
	cargo build --locked
	sh host/tests/new-project.sh $(CURDIR)/target/debug/file-manager-mcp $* $(CURDIR)/$@

# Measurements

BENCH_PEERS := host/benches/peers/node_modules target/markitdown \
               $(patsubst %,$(PEERS)/bin/%,rg fd rust-mcp-filesystem)

# ONLY=search selects rows by name. AGAINST=path/to/binary compares with another build instead of
# the peers. docs/performance.md describes the method.
bench: rust-fixtures $(FIXTURES)/csv-summary.wasm target/linux $(CLIENTS)/node_modules \
       $(if $(AGAINST),,$(BENCH_PEERS))
	BENCH_AGAINST='$(AGAINST)' cargo bench --locked --bench compare -- '$(ONLY)'

soak: rust-fixtures
	cargo bench --locked --bench soak

# Needs cargo-fuzz.
fuzz: wasm $(FUZZ)/Cargo.lock
	cd host && for target in $$(cargo fuzz list); do \
	  mkdir -p fuzz/corpus/$$target && \
	  cargo fuzz run --sanitizer none $$target fuzz/corpus/$$target fuzz/seeds -- -max_total_time=600 || exit 1; \
	done

# The fuzz targets are a workspace of their own, on the same versions.
$(FUZZ)/Cargo.lock: Cargo.lock
	cp $< $@

$(PEERS)/bin/rg:
	cargo install --locked --root $(PEERS) ripgrep@15.2.0

$(PEERS)/bin/fd:
	cargo install --locked --root $(PEERS) fd-find@10.5.0

$(PEERS)/bin/rust-mcp-filesystem:
	cargo install --locked --root $(PEERS) rust-mcp-filesystem@0.4.5

target/markitdown:
	$(PYTHON) -m venv $@
	$@/$(VENV_BIN)/pip install --quiet 'markitdown[docx,pdf,pptx,xlsx]==0.1.10' || { rm -r $@; exit 1; }

# Debian's .gitignore ignores every file, and fff has no option to disregard it.
target/linux:
	rm -rf $@.part && mkdir -p $@.part/tree
	cd $@.part && apt-get download linux-source-6.1 && dpkg-deb --extract *.deb . \
	  && tar --extract --strip-components 1 --directory tree --file usr/src/linux-source-6.1.tar.xz \
	  && rm tree/.gitignore && mv tree ../linux || echo "Could not download the Linux tree, so its rows are skipped. Unpack one at $@."
	rm -rf $@.part

# Packages

dist: build
	node host/npm/pack.mjs $(BINARY) dist

try-dist: dist rust-fixtures $(CLIENTS)/node_modules
	sh host/tests/installed.sh $(CURDIR)
