//! Asking the app for credentials, before a dial and before they expire.

use super::{Link, LinkEvent, Phase};
use crate::connection::Credentials;
use crate::error::{Error, ErrorCode};
use crate::io::{Answer, CallId, Io, text_of};
use crate::json::Object;
use crate::settings::Settings;
use crate::time::Now;

pub(super) enum Renewal {
    Due { from: Now, after_ms: u64 },
    Asking { call: CallId, deadline: u64 },
}

impl Link {
    pub(super) fn watch_renewal(&mut self, io: &mut Io, settings: &Settings) {
        let Phase::Open(session) = &self.phase else { return };
        match session.renewal {
            Some(Renewal::Due { from, after_ms })
                if io.due(io.now.after(after_ms.saturating_sub(io.now.since(from)))) =>
            {
                let deadline = io.deadline(settings.dial_timeout_ms);
                let call = self.ask(io);
                self.set_renewal(Some(Renewal::Asking { call, deadline }));
            }
            Some(Renewal::Asking { deadline, .. }) if io.due(deadline) => self.give_up_asking(io, settings),
            _ => {}
        }
    }

    pub(super) fn give_up_asking(&mut self, io: &mut Io, settings: &Settings) {
        self.reset(io, settings, Error::new(ErrorCode::CredentialsFailed, "credentials timed out"));
    }

    fn set_renewal(&mut self, renewal: Option<Renewal>) {
        if let Phase::Open(session) = &mut self.phase {
            session.renewal = renewal;
        }
    }

    pub(super) fn schedule_renewal(&mut self, now: Now) {
        let after_ms = self.credentials.renew_after_ms(now);
        self.set_renewal(after_ms.map(|after_ms| Renewal::Due { from: now, after_ms }));
    }

    pub(super) fn ask(&self, io: &mut Io) -> CallId {
        let last_close = self.last_close.as_ref().map(|close| {
            Object::new()
                .number("code", close.code.into())
                .text("reason", &close.reason)
                .maybe_number("status", close.status.map(u64::from))
                .end()
        });
        let argument = Object::new()
            .text("server", &self.server)
            .number("attempt", self.attempt.into())
            .maybe_raw("lastClose", last_close.as_deref());
        io.call_function("credentials", argument.end())
    }

    pub fn handle_credentials(&mut self, io: &mut Io, settings: &Settings, answer: Answer) {
        let failed = |cause| Error::because(ErrorCode::CredentialsFailed, "credentials failed", cause);
        match text_of(answer).map(|text| Credentials::parse(&text)) {
            Ok(Ok(credentials)) => {
                self.credentials = credentials;
                self.schedule_renewal(io.now);
                let open = self.open_socket().is_some();
                self.events.push_back(if open { LinkEvent::Renewed } else { LinkEvent::Dial });
            }
            Ok(Err(error)) => self.fail(io, error),
            Err(error) if error.is(ErrorCode::Refused) => {
                self.fail(io, Error::because(ErrorCode::Refused, "credentials refused", &error.message));
            }
            Err(error) => self.reset(io, settings, failed(&error.message)),
        }
    }
}
