//! Authentication: from a bearer token to its permissions. The service applies them.

use std::sync::Arc;

use http::HeaderValue;
use http::header::AUTHORIZATION;
use tonic::Status;

use super::middleware::{HttpRequest, HttpService, Middleware, ResponseFuture};
use crate::domain::Result;
use crate::server::methods::is_streaming;
use crate::server::tokens::Tokens;
use crate::service::Permissions;

pub struct Authentication(pub Tokens);

impl Middleware for Authentication {
    fn handle<S: HttpService>(
        self: &Arc<Self>,
        mut request: HttpRequest,
        next: &mut S,
    ) -> Result<impl ResponseFuture + use<S>, Status> {
        let permissions = self.0.authenticate(request.headers().get(AUTHORIZATION))?;
        request.extensions_mut().insert(permissions);
        if is_streaming(request.uri().path()) {
            let header = request.headers().get(AUTHORIZATION).cloned();
            request.extensions_mut().insert(StreamToken { layer: self.clone(), header });
        }
        Ok(next.call(request))
    }
}

/// Lets a stream authenticate again, so that taking a token out of the file stops its streams too.
#[derive(Clone)]
pub struct StreamToken {
    layer: Arc<Authentication>,
    header: Option<HeaderValue>,
}

impl StreamToken {
    pub fn permissions(&self) -> Result<Permissions> {
        self.layer.0.authenticate(self.header.as_ref())
    }
}
