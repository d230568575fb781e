//! The RPCs of `DedupService`, as the `.proto` lists them.

use std::sync::LazyLock;

use prost::Message;
use prost_types::FileDescriptorSet;

use crate::proto::{DESCRIPTORS, SERVICE_NAME};

pub struct Method {
    pub name: String,
    pub path: String,
    pub is_streaming: bool,
}

pub static METHODS: LazyLock<Vec<Method>> = LazyLock::new(|| {
    let files = FileDescriptorSet::decode(DESCRIPTORS).expect("build.rs wrote them").file;
    let methods = files.iter().flat_map(|file| &file.service).flat_map(|service| &service.method);
    let describe = |method: &prost_types::MethodDescriptorProto| Method {
        name: method.name().into(),
        path: format!("/{SERVICE_NAME}/{}", method.name()),
        is_streaming: method.client_streaming(),
    };
    methods.map(describe).collect()
});

/// Whether the method at this path takes a stream of requests.
pub fn is_streaming(path: &str) -> bool {
    path.ends_with("/ServerReflectionInfo")
        || METHODS.iter().any(|method| method.is_streaming && method.path == path)
}
