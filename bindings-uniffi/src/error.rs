//! Errors as they cross, in both directions.

use std::fmt;

use restitch_core::{Error as NativeFault, ErrorCode as NativeCode};

// By name, because the core may add codes and a Swift app may make up its own.
uniffi::custom_type!(NativeCode, String, {
    remote,
    lower: |code| code.name().to_owned(),
    try_lift: |name| Ok(NativeCode::from_name(&name).unwrap_or(NativeCode::HostFailed)),
});

#[uniffi::remote(Record)]
struct NativeFault {
    code: NativeCode,
    message: String,
    field: Option<String>,
    server: Option<String>,
}

/// What a call throws. Anything else that a callback throws becomes one, with the code `host-failed`.
#[derive(Clone, Debug, PartialEq, Eq, uniffi::Error)]
pub enum NativeError {
    /// The call failed.
    Failed {
        /// Why.
        fault: NativeFault,
    },
}

pub(crate) type Result<T> = std::result::Result<T, NativeError>;

impl NativeError {
    pub(crate) fn new(code: NativeCode, message: &str) -> Self {
        NativeFault::new(code, message).into()
    }

    /// The core's error.
    pub fn into_fault(self) -> NativeFault {
        let Self::Failed { fault } = self;
        fault
    }
}

impl From<NativeFault> for NativeError {
    fn from(fault: NativeFault) -> Self {
        Self::Failed { fault }
    }
}

impl From<uniffi::UnexpectedUniFFICallbackError> for NativeError {
    fn from(error: uniffi::UnexpectedUniFFICallbackError) -> Self {
        Self::new(NativeCode::HostFailed, &error.reason)
    }
}

impl fmt::Display for NativeError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Failed { fault } = self;
        fault.fmt(formatter)
    }
}

impl std::error::Error for NativeError {}
