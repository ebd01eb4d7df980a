CARGO ?= cargo
TARGET := $(or $(CARGO_TARGET_DIR),target)
BENCHES := --locked --manifest-path benches/Cargo.toml
WGPU := --locked --manifest-path wgpu/Cargo.toml
CUBECL := --locked --manifest-path examples/cubecl/Cargo.toml

LINTERS := .cache/linters
PYTHON := python examples/python benches/python tests/hardware/src/torch_launches.py
PAGE_SCRIPT := crates/analysis/src/write/html/script
RELEASED := tests/fixtures/released
# clang-tidy takes its files one after another.
TIDY := xargs -P "$$(nproc)" -I{} clang-tidy --quiet {}
PREFIX ?= /usr/local
DIST ?= $(TARGET)/dist
# The release whose reports `bench` compares with.
EARLIER ?= bd1f9bd

.PHONY: demo demo-device examples build install dist gpu-bundle header test test-tools test-all test-pytorch test-cubecl lint bench bench-wgpu clean

# The example solver under `rangemark run`.
demo: build examples
	@rm -rf $(TARGET)/demo
	$(TARGET)/release/rangemark run -o $(TARGET)/demo --counters cpu:time,cpu:page_faults -- $(TARGET)/release/solve

# A solver whose kernels run through OpenCL. With no other driver, PoCL runs them on the CPU.
demo-device: build examples
	tools/fetch opencl
	@rm -rf $(TARGET)/demo-device
	$(TARGET)/release/rangemark run -o $(TARGET)/demo-device --gpu -- $(TARGET)/release/solve-opencl

# Apart from `build`, whose features would add a collector to them.
examples:
	$(CARGO) build --locked --release -p mylib -p mylib-opencl

build:
	$(CARGO) build --locked --release -p rangemark-cli -p rangemark-ffi -p rangemark-mpi -p rangemark-preload -p rangemark-rocm
	@ln -sf librangemark.so $(TARGET)/release/librangemark.so.0
	@ln -sf librangemark_preload.so $(TARGET)/release/librangemark-preload.so

install: build
	tools/install $(TARGET)/release "$(DESTDIR)$(PREFIX)"

# A tarball of an installation, which works wherever it is unpacked.
dist: build
	name=rangemark-$$($(TARGET)/release/rangemark --version | cut -d' ' -f2)-$$(uname -m)-linux && \
	rm -rf "$(DIST)/$$name" && tools/install $(TARGET)/release "$(DIST)/$$name" && \
	tar -C "$(DIST)" --owner=0 --group=0 -czf "$(DIST)/$$name.tar.gz" "$$name" && rm -r "$(DIST)/$$name"

# For a machine with an NVIDIA GPU and no network: unpack it, and run `gpu-checks DIRECTORY`.
gpu-bundle: BUNDLE := $(DIST)/rangemark-gpu-bundle
gpu-bundle: build examples
	tools/fetch cupti
	$(CARGO) build --locked --release -p gpu-checks
	$(CARGO) build $(WGPU) --example solve-wgpu
	rm -rf "$(BUNDLE)"
	install -D -s -t "$(BUNDLE)" wgpu/target/debug/examples/solve-wgpu
	install -D -s -t "$(BUNDLE)" $(addprefix $(TARGET)/release/,gpu-checks rangemark librangemark.so solve-opencl)
	for cuda in 12 13; do install -D -t "$(BUNDLE)/cupti/$$cuda" .cache/cupti/$$cuda/lib/libcupti.so.* .cache/cupti/$$cuda/lib/libnvperf_*.so; done
	tar -C "$(DIST)" --owner=0 --group=0 -czf "$(BUNDLE).tar.gz" rangemark-gpu-bundle && rm -r "$(BUNDLE)"

# Rewrites ffi/include/rangemark_api.h.
header:
	WRITE_HEADER=1 $(CARGO) test --locked --test suite what_cbindgen_writes

# The tests, by a part of their names, that need more than Rust and a C compiler or that build for minutes.
FURTHER := aarch64:: attribute:: builds:: c:: catalogue:: client:: containers:: foreign:: gpu:: live:: mpi:: mutations \
	nsys:: pools:: python:: ranks:: released:: roctx:: running:: vendors:: viewers::

test test-all: export CARGO_PROFILE_DEV_DEBUG ?= false
test:
	$(CARGO) test --locked --workspace --no-fail-fast -- $(addprefix --skip ,$(FURTHER))

test-tools:
	tools/fetch roctx rocprofiler-register nsys nvtx-headers python-nvtx minimum-rust nvcc compilers cupti nvidia-driver viewers axe opencl opencl-clients mpi aarch64 kokkos wheelhouse tracers pyopencl sycl vulkan

test-all: test-tools test
	$(CARGO) test --locked --workspace --lib --bins -- $(FURTHER)
	$(CARGO) test --locked --workspace --test suite -- $(FURTHER)
	$(CARGO) test --locked -p shipped-tests --features alone -- --skip ten_million --skip mutations
	$(CARGO) test $(WGPU)

# PyTorch's CPU build is a large download, and a free-threaded CPython takes a wheel of its own. `test-all` leaves both out.
# One checkout builds one wheel at a time.
test-pytorch:
	tools/fetch wheelhouse pytorch free-threaded
	$(CARGO) test --locked --workspace --test suite python:: -- --ignored --test-threads=1

test-cubecl:
	tools/fetch vulkan
	$(CARGO) clippy $(CUBECL) --all-targets -- -D warnings
	$(CARGO) test $(CUBECL)

lint:
	tools/fetch linters libclang nvtx-headers cupti nvidia-driver opencl opencl-clients mpi kokkos
	$(LINTERS)/env/bin/shellcheck tools/* .ci/run
	$(LINTERS)/python/bin/ruff format --no-cache --check $(PYTHON) tests/python
	$(LINTERS)/python/bin/ruff check --no-cache $(PYTHON) tests/python
	$(LINTERS)/python/bin/mypy --strict --cache-dir /dev/null $(PYTHON)
	$(LINTERS)/node/node_modules/.bin/eslint --max-warnings 0 $(PAGE_SCRIPT) tests/viewers/*.mjs eslint.config.mjs
	$(LINTERS)/node/node_modules/.bin/tsc --allowJs --checkJs --noEmit --strict --target esnext --module preserve $(PAGE_SCRIPT)/*
	git ls-files -z '*.[ch]' '*.[ch]pp' '*.cu' ':!*/rangemark_api.h' | xargs -0 clang-format --dry-run --Werror
	printf '%s\n' examples/cpp/*.cpp tests/c/*.cpp $(RELEASED)/*.cpp | $(TIDY) -- -std=c++20 -Iffi/include -isystem .cache/kokkos/include -DNAME=a
	printf '%s\n' examples/c/*.c examples/backend/*.c tests/c/*.c tests/doubles/*.c benches/c/*.c $(RELEASED)/*.c | $(TIDY) \
		-- -Iffi/include -isystem .cache/nvtx-headers/include -isystem .cache/cupti/13/include \
		-isystem .cache/nvidia-driver/include -isystem .cache/mpi/include -isystem "$$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')" \
		-Itests/doubles/include -DNAME=a
	git ls-files -z '*.rs' | xargs -0 rustfmt --check --edition 2024
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings
	$(CARGO) clippy --locked -p shipped-tests --features alone --tests -- -D warnings
	$(CARGO) clippy --locked -p rangemark -- -D warnings
	$(CARGO) clippy --locked -p rangemark --no-default-features -- -D warnings
	$(CARGO) clippy --locked -p rangemark --no-default-features --features client -- -D warnings
	$(CARGO) clippy --locked -p rangemark --features layer,off -- -D warnings
	$(CARGO) clippy $(WGPU) --all-targets -- -D warnings
	$(CARGO) clippy $(BENCHES) --workspace --all-features -- -D warnings
	RUSTDOCFLAGS='-D warnings' $(CARGO) doc --locked --workspace --no-deps --document-private-items --features layer

# `make bench TABLES="off roctx"` prints only those.
# Aligning functions keeps a tool from winning or losing a cycle by where the linker put it.
bench: ALIGNED := RUSTFLAGS=-Cllvm-args=-align-all-functions=6
bench:
	tools/fetch roctx nsys nvtx-headers compilers libclang viewers opencl python-nvtx wheelhouse pytorch holistic mpi
	$(CARGO) build --locked --release -p rangemark-cli -p rangemark-ffi -p rangemark-mpi --target-dir target
	mkdir -p benches/target/earlier && git archive $(EARLIER) | tar -x -C benches/target/earlier
	cd benches/target/earlier && $(CARGO) build --locked --release -p rangemark-cli --target-dir target
	$(ALIGNED) $(CARGO) build $(BENCHES) --release --target-dir benches/target -p peers -p shipped
	cd benches/target && cp release/libpeers.so peers.so && cp release/libshipped.so client.so
	$(ALIGNED) $(CARGO) build $(BENCHES) --release --target-dir benches/target -p shipped --features std
	cp benches/target/release/libshipped.so benches/target/std.so
	$(ALIGNED) $(CARGO) build $(BENCHES) --release --target-dir benches/target --features layer
	cp benches/target/release/bench benches/target/bench-layer
	$(ALIGNED) $(CARGO) build $(BENCHES) --release --target-dir benches/target --no-default-features
	cp benches/target/release/bench benches/target/bench-client
	$(ALIGNED) $(CARGO) build $(BENCHES) --release --target-dir benches/target
	cp benches/target/release/bench benches/target/bench
	benches/target/bench $(TABLES)
	@printf '\n# With the feature client, recording through librangemark.so\n'
	benches/target/bench-client $(TABLES)
	$(if $(TABLES),,$(MAKE) bench-wgpu)

bench-wgpu: build
	tools/fetch vulkan
	$(CARGO) bench $(WGPU) --bench passes --no-run
	rm -rf wgpu/target/recorded && $(TARGET)/release/rangemark run -o wgpu/target/recorded -- $(CARGO) bench -q $(WGPU) --bench passes

clean:
	$(CARGO) clean
	rm -rf benches/target wgpu/target examples/cubecl/target .cache
