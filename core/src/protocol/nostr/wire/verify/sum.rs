//! A sum of many multiples of points, by the method of Bos and Coster, a few additions at a time.
//!
//! For the two largest factors, a·P + b·Q = (a − b)·P + b·(P + Q). Among many factors those two are close,
//! so one addition takes several bits off. `k256` has only a method whose cost for each term does not fall.

use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use k256::elliptic_curve::group::Group;
use k256::{ProjectivePoint, Scalar};

pub(super) type Term = (ProjectivePoint, Scalar);

/// A number of 256 bits, and the place of the point that it multiplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Factor {
    high: u128,
    low: u128,
    point: usize,
}

impl Factor {
    fn new(scalar: &Scalar, point: usize) -> Self {
        let bytes = scalar.to_bytes();
        let half = |from: usize| u128::from_be_bytes(std::array::from_fn(|at| bytes[from + at]));
        Self { high: half(0), low: half(16), point }
    }

    fn bits(&self) -> u32 {
        if self.high == 0 { 128 - self.low.leading_zeros() } else { 256 - self.high.leading_zeros() }
    }

    fn subtract(&mut self, smaller: &Self) {
        let (low, borrows) = self.low.overflowing_sub(smaller.low);
        (self.high, self.low) = (self.high - smaller.high - u128::from(borrows), low);
    }

    fn halve(&mut self) {
        (self.high, self.low) = (self.high >> 1, self.low >> 1 | self.high << 127);
    }
}

#[derive(Debug)]
pub(super) struct Sum {
    points: Vec<ProjectivePoint>,
    /// None of them is zero.
    factors: BinaryHeap<Factor>,
    total: ProjectivePoint,
}

impl Sum {
    pub fn new(terms: &[Term]) -> Self {
        let factors = terms.iter().enumerate().map(|(at, term)| Factor::new(&term.1, at));
        Self {
            points: terms.iter().map(|term| term.0).collect(),
            factors: factors.filter(|factor| factor.bits() > 0).collect(),
            total: ProjectivePoint::IDENTITY,
        }
    }

    /// Returns whether the sum is nothing, once that is known.
    pub fn run(&mut self, steps: usize) -> Option<bool> {
        for _ in 0..steps {
            let second = self.factors.as_slice().iter().skip(1).take(2).max().copied();
            let Some(mut largest) = self.factors.peek_mut() else {
                return Some(self.total.is_identity().into());
            };
            let point = self.points[largest.point];
            // Where the two are far apart, subtractions would take too long.
            match second.filter(|second| second.bits() + 2 >= largest.bits()) {
                Some(second) => {
                    self.points[second.point] += &point;
                    largest.subtract(&second);
                }
                None => {
                    if largest.low % 2 == 1 {
                        self.total += &point;
                    }
                    self.points[largest.point] = point.double();
                    largest.halve();
                }
            }
            if largest.bits() == 0 {
                PeekMut::pop(largest);
            }
        }
        None
    }
}
