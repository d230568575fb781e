# shellcheck shell=bash
source scripts/lib.sh

cargo fmt --check
rustfmt --check --edition 2024 fuzz/fuzz_targets/*.rs
# As users build it, without the feature that the tests turn on.
cargo clippy --quiet --locked -- --deny warnings
cargo clippy --quiet --locked --no-default-features -- --deny warnings
cargo clippy --quiet --locked --all-targets --test valkey -- --deny warnings
