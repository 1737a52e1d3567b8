//! Teams of PEs, and what their members do together.

use std::fmt;

use super::{Call, my_pe};
use crate::ir::{CompareOp, Constant, Intrinsic, Opcode, Operand, Scalar, TeamQuery};
use crate::stage::{Arg, KernelType, Layout, Parts, Val};

/// Evenly spaced PEs, numbered from 0 by [`TeamRank`]s. The host makes one by splitting another, and
/// passes it to kernels by value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Team(u64);

/// A position in a [`Team`]. It is no PE's number: `team.pe(rank)` gives that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TeamRank(u32);

/// The members of a team.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Roster {
    /// The PE of rank 0.
    pub first: u32,
    /// The distance from each PE to the next.
    pub stride: u32,
    /// The number of members.
    pub size: u32,
}

/// A team's word holds its size, stride and first PE in fields of this width, and then a serial
/// number, which keeps the collectives of two teams with the same members apart.
const FIELD_BITS: u32 = 15;

impl Team {
    /// Every PE. Its ranks equal the PEs' numbers.
    pub const WORLD: Self = Self(0);

    #[doc(hidden)]
    pub fn new(Roster { first, stride, size }: Roster, serial: u32) -> Self {
        Self(
            [first, stride, size]
                .into_iter()
                .fold(serial.into(), |word, field| word << FIELD_BITS | u64::from(field)),
        )
    }

    #[doc(hidden)]
    pub const fn from_word(word: u64) -> Self {
        Self(word)
    }

    #[doc(hidden)]
    pub const fn word(self) -> u64 {
        self.0
    }

    /// The members in a world of `pes`, unless some lie outside it.
    #[doc(hidden)]
    pub fn roster(self, pes: u32) -> Option<Roster> {
        if self == Self::WORLD {
            return Some(Roster { first: 0, stride: 1, size: pes });
        }
        let [size, stride, first] =
            [0, 1, 2].map(|n| (self.0 >> (n * FIELD_BITS)) as u32 % (1 << FIELD_BITS));
        (size > 0 && stride > 0 && first + (size - 1) * stride < pes).then_some(Roster {
            first,
            stride,
            size,
        })
    }
}

impl Roster {
    /// The PE that has `rank`.
    pub fn pe(self, rank: u32) -> Option<u32> {
        (rank < self.size).then(|| self.first + rank * self.stride)
    }

    /// The rank that `pe` has.
    pub fn rank_of(self, pe: u32) -> Option<u32> {
        let distance = pe.checked_sub(self.first)?;
        (distance % self.stride == 0)
            .then_some(distance / self.stride)
            .filter(|&rank| rank < self.size)
    }

    /// The PEs, in rank order.
    pub fn pes(self) -> impl Iterator<Item = u32> {
        (0..self.size).map(move |rank| self.first + rank * self.stride)
    }
}

impl fmt::Display for Roster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { first, stride, size } = *self;
        let last = first + (size - 1) * stride;
        match (size, stride) {
            (1, _) => write!(f, "PE {first}"),
            (_, 1) => write!(f, "PEs {first}-{last}"),
            _ => write!(f, "PEs {first}-{last} in steps of {stride}"),
        }
    }
}

impl fmt::Debug for Team {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.roster(u32::MAX).filter(|_| *self != Self::WORLD) {
            Some(roster) => write!(f, "the team of {roster}"),
            None => f.write_str("all PEs"),
        }
    }
}

impl TeamRank {
    /// What a PE has in a team that it is not a member of.
    pub const NONE: Self = Self(u32::MAX);

    /// The member at this position.
    pub const fn new(index: u32) -> Self {
        Self(index)
    }

    /// The position, from 0. That of [`NONE`](Self::NONE) is `u32::MAX`, or -1 as an `i32`.
    pub const fn index(self) -> u32 {
        self.0
    }

    /// Whether this is not [`NONE`](Self::NONE).
    pub const fn is_member(self) -> bool {
        self.0 != Self::NONE.0
    }
}

macro_rules! words {
    ($($name:ident: $scalar:ident),*) => {$(
        impl KernelType for $name {
            fn __layout() -> Layout {
                Layout::One(Scalar::$scalar.into())
            }

            fn __parts(&self) -> Parts {
                Constant::from_bits(Scalar::$scalar, self.0.into()).into()
            }
        }
    )*};
}

words!(Team: U64, TeamRank: U32);

fn query<R: KernelType>(query: TeamQuery, operands: &[Operand]) -> Call<R> {
    Call::operation(Opcode::Intrinsic(Intrinsic::TeamQuery(query)), operands)
}

#[pto_macros::paths(TeamPaths)]
impl Val<Team> {
    /// The number of members.
    pub fn size(self) -> Call<u32> {
        query(TeamQuery::Size, &[self.operand()])
    }

    /// This PE's rank, or [`TeamRank::NONE`].
    pub fn my_rank(self) -> Call<TeamRank> {
        my_pe().then(|pe| self.rank_of(pe))
    }

    /// The rank of `pe`, or [`TeamRank::NONE`].
    pub fn rank_of(self, pe: Arg<u32>) -> Call<TeamRank> {
        query(TeamQuery::RankOf, &[self.operand(), pe.operand()])
    }

    /// The PE that has `rank`. Faults if none has.
    pub fn pe(self, rank: Arg<TeamRank>) -> Call<u32> {
        query(TeamQuery::Pe, &[self.operand(), rank.operand()])
    }

    /// The rank in `other` of the PE that has `rank` in this team. [`TeamRank::NONE`] stays so.
    pub fn translate(self, rank: Arg<TeamRank>, other: Arg<Team>) -> Call<TeamRank> {
        query(TeamQuery::Translate, &[self.operand(), rank.operand(), other.operand()])
    }
}

#[pto_macros::paths(RankPaths)]
impl Val<TeamRank> {
    /// As [`TeamRank::new`].
    #[expect(clippy::new_ret_no_self, reason = "in a kernel it does return the rank")]
    pub fn new(index: Arg<u32>) -> Call<TeamRank> {
        Call::new(|_| index.into_parts())
    }

    /// As [`TeamRank::index`].
    pub fn index(self) -> Call<u32> {
        Call::new(|_| self.into_parts())
    }

    /// As [`TeamRank::is_member`].
    pub fn is_member(self) -> Call<bool> {
        Call::new(move |builder| {
            builder.compare_with(CompareOp::Ne, self.operand(), TeamRank::NONE.0.into())
        })
    }
}

/// The body of a collective.
macro_rules! team_call {
    ($op:ident $scope:ident: $($operand:ident)*) => {
        Call::operation(
            $crate::ir::Opcode::Intrinsic($crate::ir::Intrinsic::Team($crate::ir::TeamOp::$op, $crate::ir::Scope::$scope)),
            &[$($operand.operand()),*],
        )
    };
}

/// What the collectives ask of their elements.
pub(super) mod bounds {
    pub(crate) use crate::lang::Storable;
    pub(crate) use crate::lang::scalar::{Integer, Number};
}

/// Defines the collectives of one scope.
macro_rules! team_collectives {
    ($scope:ident in $mode:ident) => {
        /// `quiet`, and then waits for every member of `team`.
        pub fn barrier(team: Arg<$crate::lang::Team>) -> Call<(), $mode> {
            $crate::lang::team::team_call!(Barrier $scope: team)
        }

        /// Waits for every member of `team`, and promises nothing about transfers.
        pub fn sync(team: Arg<$crate::lang::Team>) -> Call<(), $mode> {
            $crate::lang::team::team_call!(Sync $scope: team)
        }

        team_collectives! { $scope $mode,
            /// Copies `count` elements of the root's `src` to `dst` on every member, the root included.
            broadcast(root): Broadcast Storable;
            /// Joins `count` elements of every member's `src` in `dst`, in rank order.
            fcollect(): Fcollect Storable;
            /// Sends the `r`th `count` elements of `src` to member `r`, where they land at this PE's rank.
            alltoall(): Alltoall Storable;
            /// Adds the members' `src` into `dst`, element by element and in rank order. Integers wrap.
            sum_reduce(): SumReduce Number;
            /// Like [`sum_reduce`], but multiplies.
            prod_reduce(): ProdReduce Number;
            /// Like [`sum_reduce`], but takes the greatest.
            max_reduce(): MaxReduce Number;
            /// Like [`sum_reduce`], but takes the least.
            min_reduce(): MinReduce Number;
            /// Like [`sum_reduce`], but applies `&`.
            and_reduce(): AndReduce Integer;
            /// Like [`sum_reduce`], but applies `|`.
            or_reduce(): OrReduce Integer;
            /// Like [`sum_reduce`], but applies `^`.
            xor_reduce(): XorReduce Integer;
            /// Adds the `r`th `count` elements of the members' `src` into `dst` of member `r`.
            sum_reduce_scatter(): SumReduceScatter Number;
            /// Like [`sum_reduce_scatter`], but takes the greatest.
            max_reduce_scatter(): MaxReduceScatter Number;
            /// Like [`sum_reduce_scatter`], but takes the least.
            min_reduce_scatter(): MinReduceScatter Number;
        }

        /// Like [`alltoall`], but sends member `r` only the first `counts[r]` of its `room` elements.
        ///
        /// They are joined in `dst` without gaps, in rank order, and `received[r]` says how many came from `r`.
        pub fn alltoallv<T: $crate::lang::scalar::TileElement>(
            team: Arg<$crate::lang::Team>,
            dst: Arg<impl $crate::lang::LocalMemory<Stored = T>>,
            src: Arg<impl $crate::lang::SymmetricMemory<Stored = T>>,
            room: Arg<usize>,
            received: Arg<impl $crate::lang::LocalMemory<Stored = u32>>,
            counts: Arg<impl $crate::lang::SymmetricMemory<Stored = u32>>,
        ) -> Call<(), $mode> {
            $crate::lang::team::team_call!(Alltoallv $scope: team dst src room received counts)
        }
    };
    ($scope:ident $mode:ident, $($(#[$meta:meta])* $name:ident($($root:ident)?): $op:ident $bound:ident;)*) => {$(
        $(#[$meta])*
        pub fn $name<T: $crate::lang::team::bounds::$bound>(
            team: Arg<$crate::lang::Team>,
            dst: Arg<impl $crate::lang::LocalMemory<Stored = T>>,
            src: Arg<impl $crate::lang::SymmetricMemory<Stored = T>>,
            count: Arg<usize>,
            $($root: Arg<$crate::lang::TeamRank>,)?
        ) -> Call<(), $mode> {
            $crate::lang::rma::counted::<T, _>([dst.operand(), src.operand()], count, move |count| {
                $crate::lang::team::team_call!($op $scope: team dst src count $($root)?)
            })
        }
    )*};
}

pub(super) use {team_call, team_collectives};
