//! Which events the app may have seen, though dedupe does not know them.

#[derive(Default)]
pub(super) struct Repeats {
    /// After an unclean stop, the app may have seen anything up to this time, as far as clocks show.
    until_us: Option<u64>,
    was_unclean: bool,
    /// The stream was moved back past what dedupe keeps, and is not live yet.
    forgot: bool,
    /// The replay has ended once. The instance's clock may be further ahead than it was seen to be,
    /// so an event's time alone does not show that.
    is_past_replay: bool,
}

impl Repeats {
    pub fn note_unclean_stop(&mut self, until_us: u64) {
        (self.until_us, self.was_unclean) = (Some(until_us), true);
    }

    pub fn was_unclean(&self) -> bool {
        self.was_unclean
    }

    pub fn set_forgot(&mut self, forgot: bool) {
        self.forgot = forgot;
    }

    /// A session that sent nothing may have been a stalled one, so each has to show the end for itself.
    pub fn start_session(&mut self) {
        self.is_past_replay = false;
    }

    pub fn note_replay_end(&mut self) {
        self.is_past_replay = true;
    }

    pub fn is_in_doubt(&self) -> bool {
        self.until_us.is_some()
    }

    pub fn awaits_replay_end(&self) -> bool {
        self.is_in_doubt() && !self.is_past_replay
    }

    /// Takes the time of a new event. Once one is surely unseen, so are all that follow.
    pub fn may_include(&mut self, time_us: u64, keeps_pace: bool) -> bool {
        self.until_us.take_if(|until_us| keeps_pace || self.is_past_replay && time_us > *until_us);
        self.forgot &= !keeps_pace;
        self.until_us.is_some() || self.forgot
    }
}
