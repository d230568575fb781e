//! Authentication: from a bearer token to its permissions. The service applies them.

use std::sync::Arc;

use http::HeaderValue;
use http::header::AUTHORIZATION;
use tonic::Status;

use super::middleware::{HttpRequest, HttpResponse, HttpService};
use crate::domain::Result;
use crate::server::methods::is_streaming;
use crate::server::tokens::Tokens;
use crate::service::Permissions;

pub async fn authenticate(
    tokens: Arc<Tokens>,
    mut request: HttpRequest,
    next: impl HttpService,
) -> Result<HttpResponse, Status> {
    let permissions = tokens.authenticate(request.headers().get(AUTHORIZATION))?;
    request.extensions_mut().insert(permissions);
    if is_streaming(request.uri().path()) {
        let header = request.headers().get(AUTHORIZATION).cloned();
        request.extensions_mut().insert(Credentials { tokens, header });
    }
    Ok(next.run(request).await)
}

/// Lets a stream authenticate again, so that taking a token out of the file stops its streams too.
#[derive(Clone)]
pub struct Credentials {
    tokens: Arc<Tokens>,
    header: Option<HeaderValue>,
}

impl Credentials {
    pub fn permissions(&self) -> Result<Permissions> {
        self.tokens.authenticate(self.header.as_ref())
    }
}
