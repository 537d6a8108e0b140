//! NIP-42: when a relay learns the user's key, and how.

use super::filter::Scope;
use super::message::Refusal;
use super::relay::AtRelay;
use super::signer::{SIGN_TIMEOUT_MS, read_signed, sign};
use crate::error::{Error, ErrorCode, Result};
use crate::io::{Answer, CallId, Io, text_of};
use crate::json::{Field, Object};

const CLIENT_AUTH: u16 = 22_242;
/// How often one connection may prompt, however many challenges it sends.
const MOST_PROMPTS: u8 = 3;
/// A relay that answers nothing is probed after one step, to tell a slow query from a parked one.
/// Time counts in steps, because a sleep of our own uses up only one.
const STEP_MS: u64 = 1300;
const STEPS_UNTIL_PARKED: u8 = 3;

/// When a challenge is answered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Policy {
    OnDemand,
    Eager,
    Never,
}

impl Policy {
    pub fn read(field: &Field) -> Result<Option<Self>> {
        field.choice([("onDemand", Self::OnDemand), ("eager", Self::Eager), ("never", Self::Never)])
    }
}

#[derive(Default)]
enum Stage {
    #[default]
    Anonymous,
    /// The app is being asked for this relay's policy.
    Consulting {
        call: CallId,
        deadline: u64,
    },
    Signing {
        call: CallId,
        deadline: u64,
    },
    Sent {
        id: String,
        deadline: u64,
    },
    Accepted,
}

/// Whether the relay answers anything on this connection.
#[derive(Clone, Copy, Default)]
enum Service {
    #[default]
    Unasked,
    Asked {
        at: u64,
        steps: u8,
    },
    Answered,
}

#[derive(Default)]
pub(super) struct Auth {
    stage: Stage,
    /// The latest challenge, until it is answered.
    challenge: Option<String>,
    answered: String,
    prompts: u8,
    service: Service,
    first_timeout_at: Option<u64>,
    /// The relay has withheld something on this connection for want of AUTH.
    is_demanded: bool,
    /// The next two outlast the connection, so that a no is not followed by a prompt on each reconnect.
    policy: Option<Policy>,
    refusal: Option<Error>,
}

impl Auth {
    pub fn new(policy: Option<Policy>) -> Self {
        Self { policy, ..Self::default() }
    }

    /// Whether it is the app or its user that the relay waits for.
    pub fn is_signing(&self) -> bool {
        self.call().is_some()
    }

    pub fn awaits_verdict(&self) -> bool {
        matches!(self.stage, Stage::Sent { .. })
    }

    pub fn is_pending(&self) -> bool {
        self.is_signing() || self.awaits_verdict()
    }

    pub fn is_accepted(&self) -> bool {
        matches!(self.stage, Stage::Accepted)
    }

    /// Whether this connection has been, or is about to be, shown the signer's key.
    pub fn has_begun(&self) -> bool {
        self.prompts > 0
    }

    /// Whether an answer for this scope may be narrowed by the AUTH that is under way.
    pub fn holds_back(&self, scope: &Scope) -> bool {
        self.is_pending() && (self.policy != Some(Policy::OnDemand) || scope.is_private())
    }

    pub fn call(&self) -> Option<CallId> {
        match self.stage {
            Stage::Consulting { call, .. } | Stage::Signing { call, .. } => Some(call),
            _ => None,
        }
    }

    pub fn awaits(&self, event_id: &str) -> bool {
        matches!(&self.stage, Stage::Sent { id, .. } if id == event_id)
    }

    fn may_prompt(&self) -> bool {
        self.challenge.is_some()
            && self.prompts < MOST_PROMPTS
            && self.refusal.is_none()
            && self.policy != Some(Policy::Never)
    }

    pub fn can_answer(&self) -> bool {
        self.is_pending() || matches!(self.stage, Stage::Anonymous) && self.may_prompt()
    }

    /// The relay refused something for want of AUTH. If it has challenged anew, answer again.
    pub fn demand(&mut self) {
        self.is_demanded = true;
        if self.is_accepted() && self.may_prompt() {
            self.stage = Stage::Anonymous;
        }
    }

    /// A request got no answer at all, as when a relay parks some until AUTH.
    pub fn suspect_parking(&mut self, io: &mut Io) {
        let now = io.deadline(0);
        if now > *self.first_timeout_at.get_or_insert(now) + STEP_MS {
            self.is_demanded |= self.challenge.is_some();
        } else {
            // The answer may have come while the device slept, and be the next thing read.
            self.service = Service::Asked { at: now, steps: 1 };
            io.replan = true;
        }
    }

    pub fn note_request(&mut self, io: &mut Io) {
        if matches!(self.service, Service::Unasked) {
            self.service = Service::Asked { at: io.deadline(0), steps: 0 };
        }
    }

    pub fn note_answer(&mut self) {
        self.service = Service::Answered;
    }

    /// Why waiting for AUTH would be in vain, if it would.
    pub fn dead_end(&self, has_signer: bool, text: &str) -> Option<Error> {
        let (code, what) = match self.stage {
            _ if !has_signer => (ErrorCode::AuthRequired, "pass a `signer`: the relay wants AUTH"),
            _ if self.policy == Some(Policy::Never) => {
                (ErrorCode::AuthRequired, "`auth` is \"never\", and the relay wants AUTH")
            }
            Stage::Accepted => (ErrorCode::AuthFailed, "the relay still wants AUTH after accepting it"),
            _ => return self.refusal.clone(),
        };
        Some(Error::because(code, what, text))
    }

    /// Whether a signer that is set later, or a call to `resume()`, could still lead to AUTH.
    pub fn may_be_answered_later(&self) -> bool {
        self.policy != Some(Policy::Never) && !self.is_accepted()
    }

    /// Allows another prompt after a no, and asks the app for its policy anew.
    pub fn reconsider(&mut self, policy: Option<Policy>) {
        self.refusal = None;
        if !self.is_pending() {
            self.policy = policy;
        }
    }

    pub fn forget_connection(&mut self, io: &mut Io) {
        self.call().inspect(|call| io.abort(*call));
        *self = Self { refusal: self.refusal.take(), ..Self::new(self.policy) };
    }
}

impl AtRelay<'_> {
    pub fn handle_challenge(&mut self, challenge: String) {
        if challenge != self.relay.auth.answered {
            self.relay.auth.challenge = Some(challenge);
            self.tick_auth();
        }
    }

    pub fn tick_auth(&mut self) {
        let auth = &self.relay.auth;
        match auth.stage {
            Stage::Anonymous if self.options.has_signer && auth.may_prompt() => self.consider_challenge(),
            Stage::Consulting { deadline, .. }
            | Stage::Signing { deadline, .. }
            | Stage::Sent { deadline, .. }
                if self.cx.io.due(deadline) =>
            {
                return self.reset(Error::new(ErrorCode::Timeout, "AUTH timed out"));
            }
            _ => {}
        }
        // A relay that parks requests until AUTH parks probes too.
        let resting = self.relay.auth.is_signing();
        self.cx.with_link(self.relay.link, |link, io, _| link.set_resting(io, resting));
    }

    fn consider_challenge(&mut self) {
        match self.relay.auth.policy {
            None => {
                let call =
                    self.cx.io.call_function("auth", Object::new().text("relay", &self.relay.url).end());
                self.relay.auth.stage =
                    Stage::Consulting { call, deadline: self.cx.io.deadline(SIGN_TIMEOUT_MS) };
            }
            Some(policy) => {
                if policy == Policy::Eager || self.needs_auth() {
                    self.prompt();
                }
            }
        }
    }

    fn needs_auth(&mut self) -> bool {
        let reads_private = self.subs.values().any(|sub| {
            sub.tracks.get(self.relay.link).is_some()
                && sub.filters.iter().any(|filter| filter.scope.is_private())
        });
        if self.relay.auth.is_demanded || reads_private {
            return true;
        }
        let Service::Asked { at, mut steps } = self.relay.auth.service else { return false };
        if steps < STEPS_UNTIL_PARKED && self.cx.io.due(at + STEP_MS) {
            steps += 1;
            self.relay.auth.service = Service::Asked { at: self.cx.io.deadline(0), steps };
            self.cx.io.replan = true;
            if steps == 1 {
                self.send_probe();
            }
        }
        steps == STEPS_UNTIL_PARKED
    }

    fn prompt(&mut self) {
        let (auth, io) = (&mut self.relay.auth, &mut self.cx.io);
        auth.answered = auth.challenge.take().unwrap_or_default();
        auth.prompts += 1;
        // A proof that named the first URL would let the redirect's target log in there.
        let redirected = self.cx.links.get(self.relay.link).and_then(|link| link.redirected_to());
        let tags = [("relay", redirected.unwrap_or(&self.relay.url)), ("challenge", &auth.answered)];
        auth.stage =
            Stage::Signing { call: sign(io, CLIENT_AUTH, &tags), deadline: io.deadline(SIGN_TIMEOUT_MS) };
    }

    /// The app has given its policy or the signer its event.
    pub fn handle_auth_reply(&mut self, answer: Answer) {
        if matches!(self.relay.auth.stage, Stage::Consulting { .. }) {
            return self.handle_policy(answer);
        }
        match read_signed(answer) {
            Ok(event) => {
                self.send(["[\"AUTH\",", &event.json, "]"].concat());
                self.relay.auth.stage =
                    Stage::Sent { id: event.id, deadline: self.cx.io.deadline(self.options.timeout_ms) };
            }
            Err(error) => self.give_up_auth(error),
        }
    }

    fn handle_policy(&mut self, answer: Answer) {
        let failed = |cause: &str| Error::because(ErrorCode::AuthFailed, "the `auth` function failed", cause);
        let text = text_of(answer).map_err(|error| failed(&error.message));
        match text.and_then(|text| Policy::read(&Field::parse("auth", &text)?)) {
            Ok(policy) => {
                self.relay.auth.stage = Stage::Anonymous;
                self.relay.auth.policy = policy.or(Some(Policy::OnDemand));
                self.tick_auth();
                if !self.relay.auth.is_pending() {
                    self.retry_publishes_that_need_auth();
                }
            }
            Err(error) => self.give_up_auth(error),
        }
    }

    pub fn handle_auth_verdict(&mut self, accepted: bool, text: &str) {
        let error = Error::because(ErrorCode::AuthFailed, "the relay refused AUTH", text);
        self.relay.auth.stage = Stage::Anonymous;
        if accepted {
            // What was asked anonymously may have been refused or quietly narrowed, so ask again.
            self.relay.heard = None;
            self.drop_feeds();
            self.reopen_provisional_reads();
            self.relay.auth.stage = Stage::Accepted;
            self.retry_unanswered_publishes();
        } else if Refusal::of(text).is_temporary() {
            self.reset(error);
        } else if !self.relay.auth.may_prompt() {
            self.give_up_auth(error);
        }
    }

    fn give_up_auth(&mut self, error: Error) {
        self.relay.auth.stage = Stage::Anonymous;
        self.relay.auth.refusal = Some(error.clone().at(&self.relay.url));
        self.note(error);
        self.retry_unanswered_publishes();
    }
}
