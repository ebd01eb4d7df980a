CARGO ?= cargo
TARGET := $(or $(CARGO_TARGET_DIR),target)
BENCHES := --locked --manifest-path benches/Cargo.toml

.PHONY: demo test lint bench clean

# The example solver under `rangemark run`.
demo:
	$(CARGO) build --locked --release -p rangemark-cli -p mylib
	@rm -rf $(TARGET)/demo
	$(TARGET)/release/rangemark run -o $(TARGET)/demo --counters cpu:time,cpu:page_faults -- $(TARGET)/release/solve

test:
	tools/fetch roctx nsys nvtx-headers minimum-rust
	$(CARGO) test --locked --workspace --no-fail-fast

# The benchmarks' part needs libclang, for one of the peers.
lint:
	tools/fetch shellcheck
	.cache/shellcheck/bin/shellcheck tools/fetch .ci/run
	git ls-files -z '*.rs' | xargs -0 rustfmt --check --edition 2024
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings
	$(CARGO) clippy --locked -p rangemark -- -D warnings
	$(CARGO) clippy --locked -p rangemark --no-default-features -- -D warnings
	$(CARGO) clippy --locked -p rangemark --features layer,off -- -D warnings
	$(CARGO) clippy $(BENCHES) --workspace --all-features -- -D warnings
	RUSTDOCFLAGS='-D warnings' $(CARGO) doc --locked --workspace --no-deps --document-private-items --features layer

# Needs valgrind and libclang. `make bench TABLES="off roctx"` prints only those.
# Aligning functions keeps a tool from winning or losing a cycle by where the linker put it.
bench: ALIGNED := RUSTFLAGS=-Cllvm-args=-align-all-functions=6
bench:
	tools/fetch roctx nsys
	$(CARGO) build --locked --release -p rangemark-cli --target-dir target
	$(ALIGNED) $(CARGO) build $(BENCHES) --release --target-dir benches/target --features layer
	cp benches/target/release/bench benches/target/bench-layer
	$(ALIGNED) $(CARGO) build $(BENCHES) --release --target-dir benches/target
	cp benches/target/release/bench benches/target/bench
	benches/target/bench $(TABLES)

clean:
	$(CARGO) clean
	rm -rf benches/target .cache
