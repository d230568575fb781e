//! Runs the parts of request decoding that are ours on any bytes.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| dedup_oracle::testing::fuzz_request(input));
