//! A value for each Tokio runtime that uses a client.
//!
//! A connection and a queue are driven by tasks. If runtimes shared them, one that ended or sat idle
//! would stall the calls of the others.

use parking_lot::Mutex;
use tokio::{
    runtime::{Handle, Id},
    sync::oneshot,
};

pub(super) struct PerRuntime<T>(Mutex<Vec<RuntimeValue<T>>>);

struct RuntimeValue<T> {
    runtime: Id,
    /// A task on the runtime has the receiver, so this closes when the runtime ends.
    alive: oneshot::Sender<()>,
    value: T,
}

impl<T: Clone> PerRuntime<T> {
    /// The current runtime's value, which is made on first use.
    pub fn get(&self, make: impl FnOnce() -> T) -> T {
        let (runtime, mut values) = (Handle::current(), self.0.lock());
        values.retain(|it| !it.alive.is_closed());
        if let Some(found) = values.iter().find(|it| it.runtime == runtime.id()) {
            return found.value.clone();
        }
        let ((alive, receiver), value) = (oneshot::channel(), make());
        runtime.spawn(receiver);
        values.push(RuntimeValue { runtime: runtime.id(), alive, value: value.clone() });
        value
    }
}

impl<T> Default for PerRuntime<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}
