//! NIP-42: when a relay learns the user's key, and how.

use crate::api::nostr::AuthPolicy;
use crate::api::{Answer, CallId, Error, ErrorCode, Function, Reply, SubId};
use crate::collections::IdSet;
use crate::protocol::nostr::pieces::{Piece, wake_relay};
use crate::protocol::nostr::wire::{Refusal, SIGN_TIMEOUT_MS, Scope, read_signed, sign};
use crate::protocol::seam::Context;
use crate::runtime::LinkId;

const CLIENT_AUTH: u16 = 22_242;
/// How often one connection may prompt, however many challenges it sends.
const MOST_PROMPTS: u8 = 3;
/// Some relays park requests until AUTH and say nothing. A probe after one step tells that from a slow
/// query. Time counts in steps, because a sleep of the device's uses up only one.
const STEP_MS: u64 = 1300;
const STEPS_UNTIL_PARKED: u8 = 3;

/// What the rest of the connection must do about AUTH.
pub(crate) enum AuthNews {
    Nothing,
    Probe,
    Send(String),
    /// The app has named its policy, so the challenge can be considered now.
    PolicyChosen,
    Accepted,
    /// This connection is of no use, and the next may be.
    Reset(Error),
    GaveUp(Error),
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

/// What ends with the socket.
#[derive(Default)]
struct Exchange {
    stage: Stage,
    /// The latest challenge, until it is answered.
    challenge: Option<String>,
    answered: String,
    prompts: u8,
    service: Service,
    first_timeout_at: Option<u64>,
    /// The relay has withheld something for want of AUTH.
    is_demanded: bool,
}

pub(crate) struct Auth {
    link: LinkId,
    exchange: Exchange,
    has_signer: bool,
    /// It outlasts the socket, as does a refusal, so that a no is not followed by a prompt on each reconnect.
    policy: Option<AuthPolicy>,
    refusal: Option<Error>,
    /// The subscriptions that ask this relay for private messages.
    private_readers: IdSet,
}

impl Auth {
    pub(super) fn new(link: LinkId, policy: Option<AuthPolicy>, has_signer: bool) -> Self {
        Self {
            link,
            exchange: Exchange::default(),
            has_signer,
            policy,
            refusal: None,
            private_readers: IdSet::default(),
        }
    }

    /// Whether it is the app or its user that the relay waits for.
    pub fn is_signing(&self) -> bool {
        self.call().is_some()
    }

    pub fn awaits_verdict(&self) -> bool {
        matches!(self.exchange.stage, Stage::Sent { .. })
    }

    pub fn is_pending(&self) -> bool {
        self.is_signing() || self.awaits_verdict()
    }

    pub fn is_accepted(&self) -> bool {
        matches!(self.exchange.stage, Stage::Accepted)
    }

    /// Whether an answer for this scope may be narrowed by the AUTH that is under way.
    pub fn holds_back(&self, scope: &Scope) -> bool {
        self.is_pending() && (self.policy != Some(AuthPolicy::OnDemand) || scope.is_private())
    }

    pub fn call(&self) -> Option<CallId> {
        match self.exchange.stage {
            Stage::Consulting { call, .. } | Stage::Signing { call, .. } => Some(call),
            _ => None,
        }
    }

    pub fn awaits(&self, event_id: &str) -> bool {
        matches!(&self.exchange.stage, Stage::Sent { id, .. } if id == event_id)
    }

    fn may_prompt(&self) -> bool {
        self.exchange.challenge.is_some()
            && self.exchange.prompts < MOST_PROMPTS
            && self.refusal.is_none()
            && self.policy != Some(AuthPolicy::Never)
    }

    pub fn can_answer(&self) -> bool {
        self.is_pending() || matches!(self.exchange.stage, Stage::Anonymous) && self.may_prompt()
    }

    /// Why waiting for AUTH would be in vain, if it would. `text` is the relay's demand.
    pub fn dead_end(&self, text: &str) -> Option<Error> {
        let (code, what) = match self.exchange.stage {
            _ if !self.has_signer => (ErrorCode::AuthRequired, "pass a `signer`: the relay wants AUTH"),
            _ if self.policy == Some(AuthPolicy::Never) => {
                (ErrorCode::AuthRequired, "`auth` is \"never\", and the relay wants AUTH")
            }
            Stage::Accepted => (ErrorCode::AuthFailed, "the relay still wants AUTH after accepting it"),
            _ => return self.refusal.clone(),
        };
        Some(Error::because(code, what, text))
    }

    /// Whether a signer that is set later, or a call to `resume()`, could still lead to AUTH.
    pub fn may_be_answered_later(&self) -> bool {
        self.policy != Some(AuthPolicy::Never) && !self.is_accepted()
    }

    pub fn set_private_reader(&mut self, sub: SubId, is_private: bool) {
        self.private_readers.set(sub, is_private);
    }

    /// The relay refused something for want of AUTH. If it has challenged anew, it is answered again.
    pub fn demand(&mut self) {
        self.exchange.is_demanded = true;
        if self.is_accepted() && self.may_prompt() {
            self.exchange.stage = Stage::Anonymous;
        }
    }

    /// A request got no answer at all, as when a relay parks some until AUTH.
    pub fn suspect_parking(&mut self, cx: &mut Context) {
        let (now, exchange) = (cx.now().monotonic_ms, &mut self.exchange);
        if now > *exchange.first_timeout_at.get_or_insert(now) + STEP_MS {
            exchange.is_demanded |= exchange.challenge.is_some();
        } else {
            // The answer may have come while the device slept, and be the next thing read.
            exchange.service = Service::Asked { at: now, steps: 1 };
        }
        wake_relay(cx, self.link);
    }

    pub(super) fn note_request(&mut self, cx: &Context) {
        if matches!(self.exchange.service, Service::Unasked) {
            self.exchange.service = Service::Asked { at: cx.now().monotonic_ms, steps: 0 };
        }
    }

    pub fn note_answer(&mut self) {
        self.exchange.service = Service::Answered;
    }

    /// Returns false for a challenge that has been answered.
    pub fn note_challenge(&mut self, challenge: String) -> bool {
        let is_new = challenge != self.exchange.answered;
        if is_new {
            self.exchange.challenge = Some(challenge);
        }
        is_new
    }

    /// Allows another prompt after a no, and asks the app for its policy anew.
    pub fn reconsider(&mut self, policy: Option<AuthPolicy>) {
        self.refusal = None;
        if !self.is_pending() {
            self.policy = policy;
        }
    }

    /// A socket that has been shown the old key cannot unlearn it, so it is replaced.
    pub fn replace_signer(&mut self, cx: &mut Context, has_signer: bool) {
        self.has_signer = has_signer;
        if self.exchange.prompts > 0 {
            self.forget_connection(cx);
            cx.link(self.link).cycle(0);
        }
    }

    pub fn forget_connection(&mut self, cx: &mut Context) {
        self.call().inspect(|call| cx.abort(*call));
        self.exchange = Exchange::default();
    }

    /// Runs its timers, and answers a challenge once the policy says so.
    pub fn poll(&mut self, cx: &mut Context, url: &str) -> AuthNews {
        let part = Piece::Deadlines(self.link).part();
        self.exchange.stage = match self.exchange.stage {
            Stage::Consulting { deadline, .. }
            | Stage::Signing { deadline, .. }
            | Stage::Sent { deadline, .. }
                if cx.due("AUTH", deadline) =>
            {
                return AuthNews::Reset(Error::new(ErrorCode::Timeout, "AUTH timed out"));
            }
            Stage::Anonymous if self.has_signer && self.may_prompt() => match self.policy {
                None => Stage::Consulting {
                    call: cx.call(part, Function::Auth { relay: url.to_owned() }),
                    deadline: cx.after(SIGN_TIMEOUT_MS),
                },
                Some(AuthPolicy::OnDemand) if !self.is_needed() => return self.watch_for_parking(cx),
                Some(_) => self.prompt(cx, url),
            },
            _ => return AuthNews::Nothing,
        };
        wake_relay(cx, self.link);
        AuthNews::Nothing
    }

    fn is_needed(&self) -> bool {
        let is_parked = matches!(self.exchange.service, Service::Asked { steps: STEPS_UNTIL_PARKED, .. });
        self.exchange.is_demanded || !self.private_readers.is_empty() || is_parked
    }

    fn watch_for_parking(&mut self, cx: &mut Context) -> AuthNews {
        match self.exchange.service {
            Service::Asked { at, steps }
                if cx.due("an answer from a relay that may want AUTH", at + STEP_MS) =>
            {
                self.exchange.service = Service::Asked { at: cx.now().monotonic_ms, steps: steps + 1 };
                wake_relay(cx, self.link);
                if steps == 0 { AuthNews::Probe } else { AuthNews::Nothing }
            }
            _ => AuthNews::Nothing,
        }
    }

    fn prompt(&mut self, cx: &mut Context, url: &str) -> Stage {
        self.exchange.answered = self.exchange.challenge.take().unwrap_or_default();
        self.exchange.prompts += 1;
        // A proof that named the first URL would let the redirect's target log in there.
        let url = cx.view_link(self.link).and_then(|link| link.redirected_to()).unwrap_or(url).to_owned();
        let tags = [("relay", url.as_str()), ("challenge", &self.exchange.answered)];
        Stage::Signing {
            call: sign(cx, Piece::Deadlines(self.link).part(), CLIENT_AUTH, &tags),
            deadline: cx.after(SIGN_TIMEOUT_MS),
        }
    }

    /// The app has given its policy, or the signer its event. The relay's verdict must come by the deadline.
    pub fn handle_reply(&mut self, answer: Answer, url: &str, deadline: u64) -> AuthNews {
        let was_consulting = matches!(std::mem::take(&mut self.exchange.stage), Stage::Consulting { .. });
        if !was_consulting {
            let event = match read_signed(answer) {
                Ok(event) => event,
                Err(error) => return self.give_up(error, url),
            };
            self.exchange.stage = Stage::Sent { id: event.id, deadline };
            return AuthNews::Send(["[\"AUTH\",", &event.json, "]"].concat());
        }
        self.policy = Some(match answer {
            Ok(Reply::AuthPolicy(Some(policy))) => policy,
            Ok(Reply::Invalid(error)) => return self.give_up(error, url),
            Ok(_) => AuthPolicy::OnDemand,
            Err(error) => {
                return self.give_up(
                    Error::because(ErrorCode::AuthFailed, "the `auth` function failed", &error.message),
                    url,
                );
            }
        });
        AuthNews::PolicyChosen
    }

    pub fn handle_verdict(&mut self, accepted: bool, text: &str, url: &str) -> AuthNews {
        let error = Error::because(ErrorCode::AuthFailed, "the relay refused AUTH", text);
        self.exchange.stage = if accepted { Stage::Accepted } else { Stage::Anonymous };
        match () {
            () if accepted => AuthNews::Accepted,
            () if Refusal::of(text).is_temporary() => AuthNews::Reset(error),
            () if self.may_prompt() => AuthNews::Nothing,
            () => self.give_up(error, url),
        }
    }

    fn give_up(&mut self, error: Error, url: &str) -> AuthNews {
        self.refusal = Some(error.clone().at(url));
        AuthNews::GaveUp(error)
    }
}
