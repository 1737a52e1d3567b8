//! Calls that a group of threads makes together.

/// Calls that a whole block makes together, with equal arguments.
///
/// Each synchronises the block on entry and on exit.
pub mod block {
    use crate::ir::{Opcode, SyncOp};
    use crate::lang::Call;
    use crate::lang::requirement::Simt;
    use crate::lang::rma::transfers;
    use crate::lang::team::team_collectives;
    use crate::stage::Arg;

    transfers!(Block in Simt);
    team_collectives!(Block in Simt);

    /// [`barrier_all`](crate::lang::barrier_all), called by one whole block of each PE.
    pub fn barrier_all() -> Call<(), Simt> {
        Call::operation(Opcode::Sync(SyncOp::BlockBarrierAll), &[])
    }

    /// [`sync_all`](crate::lang::sync_all), called by one whole block of each PE.
    pub fn sync_all() -> Call<(), Simt> {
        Call::operation(Opcode::Sync(SyncOp::BlockSyncAll), &[])
    }
}

/// Calls that the lanes of a warp make together.
///
/// Every lane must take part in a transfer or a collective, with equal arguments; it synchronises the
/// warp on entry and on exit. Votes, shuffles and reductions involve the active lanes only.
pub mod warp {
    use crate::chip::WARP_SIZE;
    use crate::ir::{
        BinaryOp, CompareOp, Identity, Opcode, Operand, Reduction, Scalar, Shuffle, UnaryOp, Vote,
    };
    use crate::lang::Call;
    use crate::lang::requirement::Simt;
    use crate::lang::rma::transfers;
    use crate::lang::scalar::{self, ReduceElement};
    use crate::lang::team::team_collectives;
    use crate::stage::{Arg, Builder, constant};

    transfers!(Warp in Simt);
    team_collectives!(Warp in Simt);

    /// [`barrier`] of every PE.
    pub fn barrier_all() -> Call<(), Simt> {
        barrier(constant(crate::lang::Team::WORLD))
    }

    /// [`sync`] of every PE.
    pub fn sync_all() -> Call<(), Simt> {
        sync(constant(crate::lang::Team::WORLD))
    }

    /// Whether `predicate` holds in every active lane.
    pub fn all(predicate: Arg<bool>) -> Call<bool, Simt> {
        Call::operation(Opcode::Vote(Vote::All), &[predicate.operand()])
    }

    /// Whether `predicate` holds in some active lane.
    pub fn any(predicate: Arg<bool>) -> Call<bool, Simt> {
        Call::operation(Opcode::Vote(Vote::Any), &[predicate.operand()])
    }

    /// A bit for each active lane in which `predicate` holds.
    pub fn ballot(predicate: Arg<bool>) -> Call<u32, Simt> {
        Call::operation(Opcode::Vote(Vote::Ballot), &[predicate.operand()])
    }

    /// A bit for each active lane.
    pub fn active_mask() -> Call<u32, Simt> {
        ballot(constant(true))
    }

    macro_rules! shuffles {
        ($($name:ident $within:ident($selector:ident): $op:ident, $source:literal;)*) => {$(
            #[doc = concat!("The `value` of ", $source, ". That of an inactive lane is unspecified.")]
            pub fn $name<T: scalar::Scalar>(value: Arg<T>, $selector: Arg<u32>) -> Call<T, Simt> {
                $within(value, $selector, constant(WARP_SIZE))
            }

            #[doc = concat!("[`", stringify!($name), "`] within segments of `width` lanes, a power of two up to 32.")]
            pub fn $within<T: scalar::Scalar>(value: Arg<T>, $selector: Arg<u32>, width: Arg<u32>) -> Call<T, Simt> {
                shuffle(Shuffle::$op, value, $selector, width)
            }
        )*};
    }

    shuffles! {
        shfl shfl_within(lane): Index, "lane `lane % 32`";
        shfl_up shfl_up_within(delta): Up, "the lane `delta` below, or the lane's own if there is none";
        shfl_down shfl_down_within(delta): Down, "the lane `delta` above, or the lane's own if there is none";
        shfl_xor shfl_xor_within(mask): Xor, "lane `lane_id() ^ mask`, or the lane's own if there is none";
    }

    fn shuffle<T: scalar::Scalar>(
        op: Shuffle,
        value: Arg<T>,
        selector: Arg<u32>,
        width: Arg<u32>,
    ) -> Call<T, Simt> {
        Call::new(move |builder| {
            let width = width.operand();
            let ones = builder.unary(UnaryOp::CountOnes, width);
            let is_uneven = builder.compare_with(CompareOp::Ne, ones, 1);
            let is_too_wide = builder.compare_with(CompareOp::Gt, width, WARP_SIZE.into());
            let is_invalid = builder.binary(BinaryOp::Or, is_uneven, is_too_wide);
            builder.panic_if(is_invalid, "a shuffle's width must be a power of two up to 32");
            let exchange = |builder: &mut Builder, word: Operand| {
                builder.compute(
                    Opcode::Shuffle(op),
                    &[word, selector.operand(), width],
                    builder.scalar_of(word),
                )
            };
            match T::SCALAR {
                scalar if scalar.supports_shuffle() => exchange(builder, value.operand()),
                Scalar::Bool => {
                    let word = builder.cast(value.operand(), Scalar::U32);
                    let word = exchange(builder, word);
                    builder.compare_with(CompareOp::Ne, word, 0)
                }
                scalar => {
                    let bits = builder.bitcast(value.operand(), scalar.unsigned());
                    let word = builder
                        .cast(bits, if scalar.size() == 8 { Scalar::U64 } else { Scalar::U32 });
                    let word = exchange(builder, word);
                    let bits = builder.cast(word, scalar.unsigned());
                    builder.bitcast(bits, scalar)
                }
            }
        })
    }

    macro_rules! reductions {
        ($($(#[$meta:meta])* $name:ident: $op:ident;)*) => {$(
            $(#[$meta])*
            pub fn $name<T: ReduceElement>(value: Arg<T>) -> Call<T, Simt> {
                Call::operation(Opcode::Reduce(Reduction::$op), &[value.operand()])
            }
        )*};
    }

    reductions! {
        /// The sum over the active lanes. Integers wrap; floats add in an unspecified order.
        reduce_add: Add;
        /// The least value among the active lanes.
        reduce_min: Min;
        /// The greatest value among the active lanes.
        reduce_max: Max;
    }

    macro_rules! lane_masks {
        ($($(#[$meta:meta])* $name:ident: $at_lane_0:expr, inverted $inverted:literal;)*) => {$(
            $(#[$meta])*
            pub fn $name() -> Call<u32, Simt> {
                Call::new(|builder| {
                    let lane = builder.compute(Opcode::Identity(Identity::LaneId), &[], Scalar::U32);
                    let mask = builder.binary(BinaryOp::Shl, constant::<u32>($at_lane_0).operand(), lane);
                    if $inverted { builder.unary(UnaryOp::Not, mask) } else { mask }
                })
            }
        )*};
    }

    lane_masks! {
        /// The bit of this lane.
        lanemask_eq: 1, inverted false;
        /// The bits of the lanes below this one.
        lanemask_lt: !0, inverted true;
        /// The bits of this lane and those below.
        lanemask_le: !1, inverted true;
        /// The bits of the lanes above this one.
        lanemask_gt: !1, inverted false;
        /// The bits of this lane and those above.
        lanemask_ge: !0, inverted false;
    }
}
