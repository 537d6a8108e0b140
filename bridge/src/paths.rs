//! Where the app's name for a field differs from the core's.

use std::cell::RefCell;

use restitch_core::Error;

/// Remembers how the app wrote its arguments, so that the core's errors can name them that way.
///
/// The core sees `relays: "x"` as a list, and would blame `relays[0]`.
#[derive(Debug, Default)]
pub struct Paths(RefCell<Vec<(String, String)>>);

impl Paths {
    /// An outer field must be noted before those inside it.
    pub(crate) fn note(&self, in_core: String, in_app: &str) {
        self.0.borrow_mut().push((in_core, in_app.to_owned()));
    }

    /// Renames the field in an error that the core gave for these arguments.
    pub fn restore(&self, mut error: Error) -> Error {
        for (in_core, in_app) in self.0.borrow().iter() {
            let Some(field) = &mut error.field else { break };
            let rest = field.strip_prefix(in_core.as_str());
            let Some(rest) = rest.filter(|rest| matches!(rest.as_bytes(), [] | [b'.' | b'[', ..])) else {
                continue;
            };
            *field = [in_app, rest].concat();
            if let Some(rest) = error.message.strip_prefix(in_core.as_str()) {
                error.message = [in_app, rest].concat();
            }
        }
        error
    }
}
