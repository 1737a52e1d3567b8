//! Views, tile instructions, transfers, sessions and collectives. Every tile has a shape that the
//! hardware can align.

use pto_runtime::prelude::*;

use super::{digits, five, item, items, private, shared};

fn x_at(i: usize, j: usize) -> f32 {
    ((i * 7 + j * 3) % 13) as f32 - 4.0
}

fn y_at(i: usize, j: usize) -> f32 {
    (1 << (i + j) % 3) as f32
}

fn matrix<T>(rows: usize, cols: usize, at: impl Fn(usize, usize) -> T) -> Vec<T> {
    (0..rows * cols).map(|n| at(n / cols, n % cols)).collect()
}

/// One number for the valid region: it depends on the shape, and on each element and its place.
#[device(vector)]
fn weigh<T: Number, const R: usize, const C: usize>(tile: Tile<T, R, C>, spare: Gm<f32>) -> f64 {
    let (rows, cols, copy) = (tile.valid_rows(), tile.valid_cols(), spare.cast::<T>());
    tstore(copy.matrix(rows, cols), tile);
    let mut sum = (rows * 1000 + cols * 100_000) as f64;
    for n in 0..rows * cols {
        sum += copy[n] as f64 * (n + 1) as f64;
    }
    sum
}

fn weight(rows: usize, cols: usize, at: impl Fn(usize, usize) -> f32) -> f64 {
    let start = (rows * 1000 + cols * 100_000) as f64;
    matrix(rows, cols, at).iter().enumerate().fold(start, |sum, (n, &x)| sum + f64::from(x) * (n + 1) as f64)
}

fn whole(at: impl Fn(f32, f32) -> f32) -> f64 {
    weight(3, 5, |i, j| at(x_at(i, j), y_at(i, j)))
}

/// `op` of `x`, and of the first column of `y`.
fn by_rows(op: fn(f32, f32) -> f32) -> f64 {
    weight(3, 5, |i, j| op(x_at(i, j), y_at(i, 0)))
}

/// `op` of `x`, and of the first row of `y`.
fn by_cols(op: fn(f32, f32) -> f32) -> f64 {
    weight(3, 5, |i, j| op(x_at(i, j), y_at(0, j)))
}

macro_rules! arithmetic {
    (|$x:ident, $y:ident, $z:ident, $r:ident, $c:ident, $mask:ident| $($name:ident { $($instruction:expr, $result:ident => $expected:expr;)* })*) => {$(
        rows! { $name: [vector] -> f64, files 1; |pe, me, next, prev, t|
            (xs: Gm<f32> = private(pe, &matrix(3, 5, x_at))?, ys: Gm<f32> = private(pe, &matrix(3, 5, y_at))?, spare: Gm<f32> = pe.alloc(256)?) {
                let ($x, $y, $z) = (tile!(f32, 8, 32), tile!(f32, 8, 32), tile!(f32, 8, 32));
                let ($r, $c, $mask) = (tile!(f32, 8, 1), tile!(f32, 1, 32), tile!(u8, 8, 32));
                tload($x, xs.matrix(3, 5));
                tload($y, ys.matrix(3, 5));
                tload($r, ys.matrix(3, 5).window(0, 0, 3, 1));
                tload($c, ys.slice(0, 5));
            }
            $({ $instruction; weigh($result, spare) } => $expected;)*
        }
    )*};
}

arithmetic! { |x, y, z, r, c, mask|
    tile_pairs {
        tadd(z, x, y), z => whole(|x, y| x + y);
        tsub(z, x, y), z => whole(|x, y| x - y);
        tmul(z, x, y), z => whole(|x, y| x * y);
        tdiv(z, x, y), z => whole(|x, y| x / y);
        tmin(z, x, y), z => whole(f32::min);
        tmax(z, x, y), z => whole(f32::max);
        tadds(z, x, 2.0), z => whole(|x, _| x + 2.0);
        tsubs(z, x, 2.0), z => whole(|x, _| x - 2.0);
        tmuls(z, x, 2.0), z => whole(|x, _| x * 2.0);
        tdivs(z, x, 2.0), z => whole(|x, _| x / 2.0);
        tmins(z, x, 2.0), z => whole(|x, _| x.min(2.0));
        tmaxs(z, x, 2.0), z => whole(|x, _| x.max(2.0));
        trowexpandadd(z, x, r), z => by_rows(|x, y| x + y);
        trowexpandsub(z, x, r), z => by_rows(|x, y| x - y);
        trowexpandmul(z, x, r), z => by_rows(|x, y| x * y);
        trowexpanddiv(z, x, r), z => by_rows(|x, y| x / y);
        trowexpandmin(z, x, r), z => by_rows(f32::min);
        trowexpandmax(z, x, r), z => by_rows(f32::max);
        tcolexpandadd(z, x, c), z => by_cols(|x, y| x + y);
        tcolexpandsub(z, x, c), z => by_cols(|x, y| x - y);
        tcolexpandmul(z, x, c), z => by_cols(|x, y| x * y);
        tcolexpanddiv(z, x, c), z => by_cols(|x, y| x / y);
        tcolexpandmin(z, x, c), z => by_cols(f32::min);
        tcolexpandmax(z, x, c), z => by_cols(f32::max);
        trowexpand(z, r), z => by_rows(|_, y| y);
        tcolexpand(z, c), z => by_cols(|_, y| y);
    }
    tile_singles {
        tabs(z, x), z => whole(|x, _| x.abs());
        tneg(z, x), z => whole(|x, _| -x);
        trelu(z, x), z => whole(|x, _| x.max(0.0));
        texp(z, x), z => whole(|x, _| x.exp());
        tlog(z, y), z => whole(|_, y| y.ln());
        tsqrt(z, y), z => whole(|_, y| y.sqrt());
        trsqrt(z, y), z => whole(|_, y| 1.0 / y.sqrt());
        trecip(z, y), z => whole(|_, y| 1.0 / y);
        trowsum(r, x), r => weight(3, 1, |i, _| (0..5).map(|j| x_at(i, j)).sum());
        trowmax(r, x), r => weight(3, 1, |i, _| (0..5).map(|j| x_at(i, j)).fold(-99.0, f32::max));
        trowmin(r, x), r => weight(3, 1, |i, _| (0..5).map(|j| x_at(i, j)).fold(99.0, f32::min));
        tcolsum(c, x), c => weight(1, 5, |_, j| (0..3).map(|i| x_at(i, j)).sum());
        tcolmax(c, x), c => weight(1, 5, |_, j| (0..3).map(|i| x_at(i, j)).fold(-99.0, f32::max));
        tcolmin(c, x), c => weight(1, 5, |_, j| (0..3).map(|i| x_at(i, j)).fold(99.0, f32::min));
        tcmp(mask, x, y, Cmp::Lt), mask => whole(|x, y| f32::from(x < y));
        tsel(z, mask, y, x), z => whole(f32::max);
        tcmps(mask, x, 2.0, Cmp::Ge), mask => whole(|x, _| f32::from(x >= 2.0));
        { tdivs(z, x, 2.0); tcvt(z, z, RoundMode::Rint) }, z => whole(|x, _| (x / 2.0).round_ties_even());
        { tdivs(z, x, 2.0); tcvt(z, z, RoundMode::Round) }, z => whole(|x, _| (x / 2.0).round());
        { tdivs(z, x, 2.0); tcvt(z, z, RoundMode::Floor) }, z => whole(|x, _| (x / 2.0).floor());
        { tdivs(z, x, 2.0); tcvt(z, z, RoundMode::Ceil) }, z => whole(|x, _| (x / 2.0).ceil());
        { tdivs(z, x, 2.0); tcvt(z, z, RoundMode::Trunc) }, z => whole(|x, _| (x / 2.0).trunc());
        { tdivs(z, x, 2.0); tcvt(z, z, RoundMode::Odd) }, z => whole(|x, _| if x % 2.0 == 0.0 { x / 2.0 } else { ((x / 2.0).floor() as i32 | 1) as f32 });
        { tmuls(z, x, 40.5); tcvt(mask, z, RoundMode::None) }, mask => whole(|x, _| f32::from((x * 40.5) as u8));
    }
}

#[device(vector)]
fn doubled<T: TileNumber>(x: Tile<f32, 8, 32>, spare: Gm<f32>) -> f64 {
    let narrow = tile!(T, 8, 32);
    tcvt(narrow, x, RoundMode::None);
    tadd(narrow, narrow, narrow);
    weigh(narrow, spare)
}

#[device(vector)]
fn rows_of<T: Element>(tile: Tile<T, 8, 32>, source: impl Tensor<T>) -> usize {
    tload(tile, source);
    tile.valid_rows()
}

#[device(vector)]
fn area<B: Global>(view: View<B>) -> usize {
    view.rows() * 100 + view.cols()
}

rows! { tile_movement: [vector] -> f64, files 2; |pe, me, next, prev, t|
    (xs: Sym<f32> = shared(pe, &matrix(4, 6, x_at))?, picks: Gm<u32> = private(pe, &[2, 0])?, out: Gm<f32> = pe.alloc_zeroed(24)?, spare: Gm<f32> = pe.alloc(256)?) {
        let (x, z, tall, small, order) = (tile!(f32, 8, 32), tile!(f32, 8, 32), tile!(f32, 32, 8), tile!(f32, 2, 8), tile!(u32, 1, 8));
        let view: View<Sym<f32>> = xs.matrix(4, 6);
        tload(order, picks);
    }
    area(view) + 1000 * area(view.transposed().on(next)) => 604_406;
    area(view.window_clipped(3, 4, 2, 5)) => 102;
    { tload(x, xs.column_major(6, 4)); weigh(x, spare) } => weight(6, 4, |i, j| x_at(j, i));
    { tload(x, xs.tensor([2, 2, 3], [12, 6, 2])); weigh(x, spare) } => weight(4, 3, |i, j| x_at(i, 2 * j));
    { tload(x, view.on(next).window(1, 2, 2, 3)); weigh(x, spare) } => weight(2, 3, |i, j| x_at(i + 1, j + 2));
    rows_of(x, xs) * 10 + rows_of(x, view) => 14;
    { tmov(z, x); weigh(z, spare) } => weight(4, 6, x_at);
    { ttrans(tall, x); weigh(tall, spare) } => weight(6, 4, |i, j| x_at(j, i));
    { textract(small, x, 1, 0); weigh(small, spare) } => weight(2, 6, |i, j| x_at(i + 1, j));
    { small.set_valid(1, 2); texpands(small, 50.0); tinsert(z, small, 3, 0); weigh(z, spare) } => weight(4, 6, |i, j| if i == 3 && j < 2 { 50.0 } else { x_at(i, j) });
    { tfillpad(z, x, 9.0); weigh(z, spare) } => weight(8, 32, |i, j| if i < 4 && j < 6 { x_at(i, j) } else { 9.0 });
    z.buffer()[33] + z.buffer().len() as f32 => x_at(1, 1) + 256.0;
    { mgather(z, view, order); weigh(z, spare) } => weight(2, 6, |i, j| x_at(2 - 2 * i, j));
    { mscatter(out.matrix(4, 6), z, order); tstore_add(out.matrix(4, 6), x); tload(z, out.matrix(4, 6)); weigh(z, spare) }
        => weight(4, 6, |i, j| x_at(i, j) * (2 - i % 2) as f32);
    doubled::<f16>(x, spare) + doubled::<bf16>(x, spare) => 2.0 * weight(4, 6, |i, j| 2.0 * x_at(i, j));
    doubled::<i8>(x, spare) + doubled::<i16>(x, spare) + doubled::<i32>(x, spare) + doubled::<i64>(x, spare) => 4.0 * weight(4, 6, |i, j| 2.0 * x_at(i, j));
    doubled::<u8>(x, spare) + doubled::<u16>(x, spare) + doubled::<u32>(x, spare) => 3.0 * weight(4, 6, |i, j| 2.0 * x_at(i, j).max(0.0));
}

/// `c = 2 a b`, for `a` of 3 by 5 and `b` of 5 by 3.
#[device(cube)]
fn twice_the_product<T: Factor>(c: Gm<T::Sum>, a: Gm<T>, b: Gm<T>) {
    let (a_staged, b_staged) = (tile!(T, 32, 32, Mat), tile!(T, 32, 32, Mat));
    let (left, right, sum) = (tile!(T, 32, 32, Left), tile!(T, 32, 32, Right), tile!(T::Sum, 32, 32, Acc));
    tload(a_staged, a.matrix(3, 5));
    tload(b_staged, b.column_major(5, 3));
    tmov(left, a_staged);
    textract(right, b_staged, 0, 0);
    tmatmul(sum, left, right);
    tmatmul_acc(sum, sum, left, right);
    tstore(c.matrix(3, 3), sum);
}

#[device(cube)]
fn product_in<T: Factor<Sum: Number> + Number>(xs: Gm<f32>, ys: Gm<f32>, spare: Gm<f32>) -> f64 {
    let (a, b, c) = (spare.cast::<T>(), spare.at(128).cast::<T>(), spare.at(256).cast::<T::Sum>());
    for n in 0..15 {
        (a[n], b[n]) = (xs[n] as T, ys[n] as T);
    }
    twice_the_product(c, a, b);
    let mut sum = 303_000.0;
    for n in 0..9 {
        sum += c[n] as f64 * (n + 1) as f64;
    }
    sum
}

fn product() -> f64 {
    weight(3, 3, |i, j| (0..5).map(|k| 2.0 * x_at(i, k) * y_at(j, k)).sum())
}

rows! { products: [cube] -> f64, files 2; |pe, me, next, prev, t|
    (xs: Gm<f32> = private(pe, &matrix(3, 5, x_at))?, ys: Gm<f32> = private(pe, &matrix(3, 5, y_at))?, spare: Gm<f32> = pe.alloc(512)?,
     fibonacci: Gm<f16> = private(pe, &[1.0, 1.0, 1.0, 0.0].map(f16::from_f32))?) {}
    product_in::<f32>(xs, ys, spare) => product();
    product_in::<f16>(xs, ys, spare) => product();
    product_in::<bf16>(xs, ys, spare) => product();
    product_in::<i8>(xs, ys, spare) => product();
    {
        let (staged, sum): (Tile<f16, 16, 16, Mat>, Tile<f32, 16, 16, Acc>) = (tile!(f16, 16, 16, Mat), tile!(f32, 16, 16, Acc));
        let (left, right): (Tile<f16, 16, 16, Left>, Tile<f16, 16, 16, Right>) = (tile!(f16, 16, 16, Left), tile!(f16, 16, 16, Right));
        tload(staged, fibonacci.matrix(2, 2));
        for _ in 0..2 {
            tmov(left, staged);
            tmov(right, staged);
            tmatmul(sum, left, right);
            tmov(staged, sum);
        }
        tstore_add(fibonacci.matrix(2, 2), sum);
        fibonacci[0] as f32 * 10.0 + fibonacci[3] as f32
    } => 62;
}

#[device(vector)]
fn add_to<T: TileAddend>(to: impl RemoteTensor<T>, from: impl LocalTensor<T>, staging: impl Staging<T>) {
    tput_add::<T>(to, from, staging);
}

#[device(vector)]
fn start<E: AsyncEngine>(to: Sym<i32>, from: Sym<i32>, pe: u32, session: AsyncSession<E>) -> Event {
    tget_async(to.slice(0, 4), from.slice(0, 4).on(pe), session)
}

rows! { tile_transfers: [vector] -> i64, files 3; |pe, me, next, prev, t|
    (to: Sym<i32> = pe.symmetric_zeroed(256)?, from: Sym<i32> = shared(pe, &items(me))?, flags: Sym<i32> = pe.symmetric_zeroed(64)?) {
        let (ping, pong, sum, four) = (tile!(i32, 1, 8), tile!(i32, 1, 8), tile!(i32, 1, 8), from.slice(0, 4));
        let auto: AsyncSession = async_session(tile!(u8, 1, 256), Engine::Auto);
        let sdma = async_session(tile!(u8, 1, 256), Engine::Sdma);
        let (group, pair): (Group<i32>, Group<i32>) = (from.matrix(1, 2).group(1), from.matrix(1, 2).group_of(1, 1, 2));
    }
    { tput(to.on(next).slice(0, 4), four, ping); fence(); tnotify(flags.on(next), 4, Update::Set); twait(flags, 4, Cmp::Eq); five(to) } => digits(&items(prev)[..4]);
    ttest(flags, 3, Cmp::Gt) && !ttest(flags.matrix(1, 2), 3, Cmp::Gt) => true;
    { tget(to.at(16).matrix(2, 2), from.matrix(2, 4).window(0, 1, 2, 2).on(next), (ping, pong)); five(to.at(16)) } => digits(&[1, 2, 5, 6].map(|i| item(next, i)));
    {
        for pe in 0..3 { add_to::<i32>(to.on(pe).slice(32, 4), four, ping); fence(); tnotify(flags.on(pe).at(16), 1, Update::Add); }
        twait(flags.at(16), 3, Cmp::Ge);
        five(to.at(32))
    } => digits(&[33, 36, 39, 42]);
    { tput_async(to.on(next).slice(48, 4), four, auto).wait(); barrier_all(); five(to.at(48)) } => digits(&items(prev)[..4]);
    { start(to.at(64), from, next, sdma).wait(); five(to.at(64)) } => digits(&items(next)[..4]);
    { let event = start(to.at(80), from, prev, auto); while !event.test() {} five(to.at(80)) } => digits(&items(prev)[..4]);
    { if me == 1 { tbroadcast(to.at(96).matrix(1, 4).group(1), four, ping); } barrier_all(); five(to.at(96)) } => digits(&[11, 12, 13, 14]);
    { if me == 1 { tscatter(to.at(112).matrix(1, 2).group(1), from.matrix(3, 2), ping); } barrier_all(); five(to.at(112)) } => digits(&items(1)[2 * me as usize..][..2]);
    if me == 1 { tgather(group, to.at(128).matrix(3, 2), (ping, pong)); five(to.at(128)) } else { 0 } => if me == 1 { digits(&[1, 2, 11, 12, 21]) } else { 0 };
    if me == 1 {
        treduce(group, to.slice(144, 2), sum, ping, ReduceOp::Sum);
        treduce(pair, to.slice(146, 2), sum, ping, ReduceOp::Min);
        treduce(pair, to.slice(148, 2), sum, (ping, pong), ReduceOp::Max);
        five(to.at(144))
    } else { 0 } => if me == 1 { digits(&[33, 36, 11, 12, 21]) } else { 0 };
}

rows! { on_a_950: [vector(target = Ascend950)] -> i64, files 2; |pe, me, next, prev, t|
    (to: Sym<i32> = pe.symmetric_zeroed(128)?, from: Sym<i32> = shared(pe, &items(me))?, broadcast: Ccu = pe.ccu(Collective::Broadcast)?,
     scatter: Ccu = pe.ccu(Collective::Scatter)?, gather: Ccu = pe.ccu(Collective::Gather)?, reduce: Ccu = pe.ccu(Collective::Reduce(ReduceOp::Sum))?) {
        let (staging, sum, group) = (tile!(i32, 1, 8), tile!(i32, 1, 8), from.matrix(1, 2).group(1));
    }
    { start(to, from, next, async_session(tile!(u8, 1, 256), Engine::Urma)).wait(); five(to) } => digits(&items(next)[..4]);
    { tbroadcast(to.at(16).matrix(1, 2).group(1).via(broadcast), from.matrix(1, 2), staging).wait(); five(to.at(16)) } => digits(&[11, 12]);
    { tscatter(to.at(32).matrix(1, 2).group(1).via(scatter), from.matrix(3, 2), staging).wait(); five(to.at(32)) } => digits(&items(1)[2 * me as usize..][..2]);
    { let members: CcuGroup<i32> = group.via(gather); tgather(members, to.at(48).matrix(3, 2), staging).wait(); five(to.at(48)) }
        => if me == 1 { digits(&[1, 2, 11, 12, 21]) } else { 0 };
    { treduce(group.via(reduce), to.at(64).matrix(1, 2), sum, staging, ReduceOp::Sum).wait(); five(to.at(64)) } => if me == 1 { digits(&[33, 36]) } else { 0 };
}

/// These bounds have no other use above.
#[test]
fn banks_and_groups_keep_their_traits() {
    fn route<From: TileBank + Loads + MovesTo<To>, To: TileBank>() {}
    fn leaves<T: LeavesAs<U, B>, U, B: Stores>() -> usize { size_of::<U>() }
    fn members<G: Members<i32, Done = Done>, Done>() {}
    route::<Mat, Left>();
    route::<Mat, Right>();
    members::<Group<i32>, ()>();
    members::<CcuGroup<i32>, Event>();
    assert_eq!([leaves::<f32, bf16, Acc>(), leaves::<<i8 as Factor>::Sum, i32, Acc>()], [2, 4]);
}
