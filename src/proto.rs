//! The messages and client stub generated from `proto/dedup/v1/dedup.proto`.

#![allow(missing_docs)]

tonic::include_proto!("dedup.v1");

/// The service's full name, as health checks and request paths spell it.
pub const SERVICE_NAME: &str = "dedup.v1.DedupService";

/// The encoded `FileDescriptorSet` that reflection serves.
#[cfg(feature = "server")]
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
