//! Structs, methods, traits and operators, against plain Rust.

use std::ops::{Add, AddAssign, Mul, Neg};

use pto_runtime::prelude::*;

use crate::oracle::{like_rust, on_one_pe, upload};

#[device(host)]
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
struct Point {
    x: u32,
    y: u32,
}

#[device(host)]
#[derive(Clone, Copy)]
struct Metres(u32);

#[device(host)]
struct Unit;

#[device(host)]
#[derive(Clone, Copy)]
struct Ring<T, const N: usize> {
    slots: [T; N],
    head: usize,
}

const CORNERS: [Point; 3] = [Point::ORIGIN, Point { x: 1, y: 8 }, Point::new(5, 2)];

#[device(host)]
impl Point {
    const ORIGIN: Self = Self { x: 0, y: 0 };

    const fn new(x: u32, y: u32) -> Self {
        Self { x: x % 1000, y: y % 1000 }
    }

    fn code(&self) -> u32 {
        self.x.wrapping_mul(1009) ^ self.y
    }

    fn shift(&mut self, by: u32) -> &mut Self {
        self.x += by;
        self
    }

    fn flipped(mut self) -> Self {
        std::mem::swap(&mut self.x, &mut self.y);
        self
    }

    fn larger(&mut self) -> &mut u32 {
        if self.x > self.y { &mut self.x } else { &mut self.y }
    }

    /// Numbers have a method of this name too.
    fn min(self, other: Self) -> Self {
        Self { x: self.x.min(other.x), ..other }
    }
}

#[device(host)]
impl<T: Copy, const N: usize> Ring<T, N> {
    fn filled(value: T) -> Self {
        Ring { slots: [value; N], head: 0 }
    }

    fn push(&mut self, value: T) -> T {
        let old = std::mem::replace(&mut self.slots[self.head], value);
        self.head = (self.head + 1) % N;
        old
    }
}

#[device(host)]
trait Shape {
    const SIDES: u32;
    type Size;

    fn area(&self) -> u32;
    fn size(&self) -> Self::Size;
    fn unit() -> Self;

    fn score(&self) -> u32 {
        self.area() + Self::SIDES
    }
}

#[device(host)]
impl Shape for Point {
    const SIDES: u32 = 4;
    type Size = (u32, u32);

    fn area(&self) -> u32 {
        self.x * self.y
    }

    fn size(&self) -> (u32, u32) {
        (self.x, self.y)
    }

    fn unit() -> Self {
        Self::new(1, 1)
    }
}

#[device(host)]
impl Shape for Metres {
    const SIDES: u32 = 0;
    type Size = u32;

    fn area(&self) -> u32 {
        3 * self.0
    }

    fn size(&self) -> u32 {
        self.0
    }

    fn unit() -> Self {
        Metres(1)
    }

    fn score(&self) -> u32 {
        7
    }
}

#[device(host)]
trait Halve {
    fn halved(self) -> Self;
}

#[device(host)]
impl Halve for u32 {
    fn halved(self) -> u32 {
        self / 2
    }
}

#[device(host)]
impl<T: Halve> Halve for (T, T) {
    fn halved(self) -> Self {
        (self.0.halved(), self.1.halved())
    }
}

#[device(host)]
fn rate<S: Shape>(shape: &S, other: impl Shape) -> u32 {
    shape.score() + other.area() + S::unit().area() + <S as Shape>::SIDES
}

#[device(host)]
impl Add for Point {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { x: self.x + other.x, y: self.y + other.y }
    }
}

#[device(host)]
impl AddAssign for Point {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

#[device(host)]
impl Mul<Point> for u32 {
    type Output = Point;

    fn mul(self, point: Point) -> Point {
        Point { x: self * point.x, y: self * point.y }
    }
}

#[device(host)]
impl Neg for Point {
    type Output = Self;

    fn neg(self) -> Self {
        self.flipped()
    }
}

#[device(host)]
impl From<Metres> for Point {
    fn from(Metres(side): Metres) -> Self {
        Self::new(side, side)
    }
}

#[device(host)]
fn twice<T: Add<Output = T> + Copy>(value: T) -> T {
    value + value
}

#[device(host)]
#[derive(Clone, Copy, PartialEq, Eq)]
struct Reversed(u32);

#[device(host)]
impl Ord for Reversed {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        other.0.cmp(&self.0)
    }
}

#[device(host)]
impl PartialOrd for Reversed {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

#[device(host)]
impl Reversed {
    fn plus(self, shape: &impl Shape, then: &mut impl FnMut(u32) -> u32) -> u32 {
        then(self.0 % 9 + shape.area())
    }
}

#[device(host)]
fn tick(clock: &mut u32) -> u32 {
    *clock += 1;
    *clock
}

like_rust! { everywhere:
    literals_and_copies(x, y: u32) -> [u32; 6] {
        let mut a = Point { y: y % 9, x };
        let b = a;
        if x < y {
            a.y += 100;
        }
        let c = Point { x: 4, ..a };
        let Metres(mut length) = Metres(y);
        length ^= Metres(x).0;
        let (_, d) = (Unit, Point::default());
        [a.code(), b.code(), c.code(), length, CORNERS[x as usize % 3].code(), d.x + Point::ORIGIN.y]
    }

    methods_take_self_in_every_way(x, y: u32) -> [u32; 5] {
        let mut a = Point::new(x, y);
        let before = a.flipped();
        if y % 2 == 0 {
            a.shift(1).shift(y % 7);
        }
        *a.larger() += 5000;
        let mut all = [a, before];
        all[x as usize % 2].shift(3);
        [a.code(), Point::code(&before), all[0].code(), (&&all[1]).code(), a.min(before).code()]
    }

    generic_structs(x, y: u32) -> [u32; 3] {
        let mut ring = Ring::<_, 3>::filled(Point::ORIGIN);
        let mut dropped = 0;
        for i in 0..x % 8 {
            dropped += ring.push(Point::new(i, y)).x;
        }
        let copy = ring;
        ring.push(Point::new(9, 9));
        [dropped, copy.slots[copy.head].code(), ring.slots[y as usize % 3].code()]
    }

    traits(x, y: u32) -> [u32; 5] {
        let (point, length) = (Point::new(x, y), Metres(y % 99));
        [rate(&point, length), rate(&length, point), point.size().1 + length.size(), Shape::area(&point), (x, y).halved().1]
    }

    operators(x, y: u32) -> [u32; 7] {
        let (mut a, b) = (Point::new(x % 3, y), Point::new(y % 3, x));
        let order = (a < b) as u32 + 2 * (a >= b) as u32 + 4 * (a == b) as u32 + 8 * (a != b) as u32;
        a += -b + 3u32 * b;
        let converted: Point = Metres(x).into();
        [order, a.code(), twice(a).code(), twice(x % 50), converted.code(), Point::from(Metres(y)).code(), a.clone().x]
    }

    an_order_of_ones_own(x, y: u32) -> [u32; 3] {
        let (a, b) = (Reversed(x), Reversed(y));
        [a.cmp(&b).is_lt() as u32, [a, b].into_iter().max().unwrap().0, a.plus(&Metres(2), &mut |v| v + 1)]
    }

    order_of_evaluation(x, y: u32) -> [u32; 5] {
        let mut clock = x % 5;
        let literal = Point { y: tick(&mut clock), x: tick(&mut clock) };
        let (mut numbers, mut points) = ([0; 2], [Point::ORIGIN; 2]);
        // Rust computes the right side first for numbers, and the left side first for other types.
        numbers[tick(&mut clock) as usize % 2] += tick(&mut clock);
        points[tick(&mut clock) as usize % 2] += Point::new(tick(&mut clock), 0);
        let mut a = literal;
        let received = a.min({ a.x = 0; a });
        [literal.code(), numbers[0], points[0].code(), received.code(), clock]
    }

    patterns(x, y: u32) -> [u32; 3] {
        let mut point = Point::new(x % 4, y % 4);
        let kind = match point {
            Point::ORIGIN => 1,
            Point { x: 0, y } | Point { x: y, y: 0 } => 10 + y,
            Point { x: 1..=2, .. } => 2,
            Point { x, y } if x == y => 3,
            _ => 4,
        };
        let Point { x: first, y: _ } = &mut point;
        *first += 9;
        let Point { ref mut y, .. } = point;
        *y += 1;
        let [.., last] = CORNERS;
        [kind, point.code(), last.x]
    }
}

#[device]
#[derive(Clone, Copy)]
struct Job<T: Number> {
    input: Gm<T>,
    output: Sym<T>,
    window: Point,
    scales: [T; 2],
    offset: Option<T>,
}

#[device]
impl<T: Number> Job<T> {
    fn apply(&self, i: u32) {
        let scaled = self.input[self.window.x + i] * self.scales[i % 2];
        self.output[i] = scaled + self.offset.unwrap_or(T::ZERO);
    }
}

#[simt_vf]
fn in_threads<T: Number>(job: Job<T>) {
    job.apply(thread_idx().x);
}

#[vector(target = Ascend950)]
fn through_a_call(job: Job<f32>) {
    vf_call!(job.window.y, in_threads(Job { offset: None, ..job }));
}

#[test]
fn a_parameter_holds_buffers() {
    let results = on_one_pe(|pe| {
        let (input, output) = (upload(pe, &[1.0, 2.0, 3.0, 4.0])?, pe.symmetric::<f32>(3)?);
        let (window, scales) = (Point { x: 1, y: 3 }, [10.0, 100.0]);
        let job = Job {
            input: input.handle(),
            output: output.handle(),
            window,
            scales,
            offset: Some(0.5),
        };
        in_threads::launch(pe, (1, 3), job)?;
        let first = output.read()?;
        through_a_call::launch(pe, 1, job)?;
        Ok([first, output.read()?])
    });
    assert_eq!(results.unwrap(), [[20.5, 300.5, 40.5], [20.0, 300.0, 40.0]]);
}

#[test]
fn a_handle_that_outlives_its_buffer_is_refused() {
    let error = on_one_pe(|pe| {
        let (input, output) = (pe.alloc_zeroed::<f32>(4)?.handle(), pe.symmetric::<f32>(3)?);
        let job = Job {
            input,
            output: output.handle(),
            window: Point::ORIGIN,
            scales: [1.0; 2],
            offset: None,
        };
        in_threads::launch(pe, (1, 3), job)
    });
    let error = error.unwrap_err().to_string();
    assert!(error.contains("job.input") && error.contains("dropped"), "{error}");
}
