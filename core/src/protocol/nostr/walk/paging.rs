//! What a relay's pages have shown of its cap and its bounds, and how large the next may be.

pub(crate) const SMALLEST_PAGE: usize = 10;
/// With more mixed pages in a row and no live event to blame, it is the relay that keeps no order.
const MOST_MIXED_PAGES: u32 = 3;

/// Operators pick round numbers.
pub(crate) fn looks_like_a_cap(rows: usize) -> bool {
    rows >= 50 && (rows.is_multiple_of(50) || rows.is_power_of_two())
}

#[derive(Default)]
pub(crate) struct Paging {
    /// The most rows in one page on this connection, so the cap is at least that.
    largest: usize,
    largest_ever: usize,
    proven_cap: Option<usize>,
    /// The cap that the relay's NIP-11 document states.
    stated_cap: Option<usize>,
    /// An event dated exactly `until` has come back.
    is_inclusive: bool,
    /// How many pages in a row came out of order.
    mixed_pages: u32,
    /// The most rows to ask for, after a page was more than memory or the connection could take.
    budget: Option<usize>,
    /// How many connections in a row ended in the middle of a page.
    cut_pages: u32,
}

impl Paging {
    /// The relay may come back configured otherwise.
    pub fn forget_connection(&mut self) {
        (self.largest, self.proven_cap, self.is_inclusive, self.mixed_pages) = Default::default();
    }

    pub fn largest(&self) -> usize {
        self.largest
    }

    pub fn note_length(&mut self, rows: usize) {
        self.largest = self.largest.max(rows);
        self.largest_ever = self.largest_ever.max(rows);
    }

    pub fn set_stated_cap(&mut self, cap: Option<usize>) {
        self.stated_cap = cap;
    }

    pub fn prove_cap(&mut self, rows: usize) {
        self.proven_cap = Some(rows);
    }

    pub fn is_the_cap(&self, rows: usize) -> bool {
        self.proven_cap == Some(rows)
    }

    /// For a page with nothing older behind it, which leaves no way to prove a cap.
    pub fn may_be_the_cap(&self, rows: usize) -> bool {
        rows >= self.largest_ever && (looks_like_a_cap(rows) || self.stated_cap == Some(rows))
    }

    pub fn is_inclusive(&self) -> bool {
        self.is_inclusive
    }

    pub fn note_inclusive(&mut self) {
        self.is_inclusive = true;
    }

    /// Returns whether disorder in a page can still be blamed on live events.
    pub fn note_order(&mut self, is_unexplained: bool) -> bool {
        self.mixed_pages = if is_unexplained { self.mixed_pages.saturating_add(1) } else { 0 };
        self.mixed_pages <= MOST_MIXED_PAGES
    }

    pub fn most_rows(&self, page_size: usize) -> usize {
        [self.stated_cap, self.budget].into_iter().flatten().fold(page_size, usize::min)
    }

    /// A page has ended. `fitted` is how many of its rows memory could hold, if not all.
    pub fn note_end(&mut self, fitted: Option<usize>, page_size: usize) {
        self.cut_pages = 0;
        self.budget = fitted.or(self.budget.map(|rows| rows + rows / 2).filter(|rows| *rows < page_size));
    }

    /// Pages that the connection never lasts long enough for are asked for in smaller sizes.
    pub fn note_cut(&mut self, rows: usize) {
        self.cut_pages += 1;
        if self.cut_pages > 1 {
            self.budget = Some((rows / 2).max(SMALLEST_PAGE));
        }
    }
}
