//! What a caller may do.

use std::sync::Arc;

use crate::domain::{Reason, Result};

#[derive(Clone)]
pub enum Permissions {
    All,
    /// Each namespace is an exact name, or a prefix that ends in `*`.
    Limited {
        namespaces: Arc<[String]>,
        admin: bool,
    },
}

impl Permissions {
    pub fn is_admin(&self) -> bool {
        matches!(self, Self::All | Self::Limited { admin: true, .. })
    }

    /// Refuses a caller who may not use this namespace, or with `None` all of them.
    pub fn authorize(&self, namespace: Option<&str>) -> Result<()> {
        let Self::Limited { namespaces, admin } = self else { return Ok(()) };
        let covers = |pattern: &str, name: &str| match pattern.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix),
            None => name == pattern,
        };
        match namespace {
            None if !admin => {
                Err(Reason::AdminRequired
                    .because("all_namespaces needs a token with the admin role"))
            }
            Some(name) if !namespaces.iter().any(|pattern| covers(pattern, name)) => {
                Err(Reason::NamespaceDenied
                    .because(format!("this token may not use the namespace {name:?}")))
            }
            _ => Ok(()),
        }
    }
}
