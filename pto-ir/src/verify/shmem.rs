//! The operand and result types of the SHMEM families. Where a function gives an `Option`, that is
//! `None` if the operands do not fit, or else the result.

use super::types::{BOOL, U32, USIZE, is_number};
use crate::ir::{
    Amo, Direction, Form, Quantifier, Reply, Scalar, Space, TeamOp, TeamQuery, Transfer, Type,
    Unit, Watch,
};
use Type::{Buffer, Scalar as Of};

const TEAM: Type = Of(Scalar::U64);

fn is_local_buffer(ty: Type, of: Scalar) -> bool {
    matches!(ty, Buffer(space, element) if space != Space::Peer && element == of)
}

pub(super) fn transfer(transfer: Transfer, operands: &[Type]) -> bool {
    let [Buffer(to_space, to), Buffer(from_space, from), USIZE, U32, ref rest @ ..] = *operands
    else {
        return false;
    };
    let remote = match transfer.direction {
        Direction::Put => to_space,
        Direction::Get => from_space,
    };
    let rest_fits = match (transfer.form, rest) {
        (Form::Contiguous, []) | (Form::Strided, [USIZE, USIZE]) => true,
        (Form::Signalled(_), &[Buffer(Space::Sym, word), Of(value)]) => {
            word == value && word.supports_signal()
        }
        _ => false,
    };
    let elements_fit = transfer.unit != Unit::Element || (to == from && to.supports_rma());
    remote == Space::Sym && elements_fit && rest_fits
}

pub(super) fn amo(Amo { op, reply }: Amo, operands: &[Type]) -> Option<Option<Type>> {
    let [Buffer(Space::Sym, element), ref rest @ ..] = *operands else { return None };
    let (values, rest) = rest.split_at_checked(op.arity())?;
    let result = match (reply, rest) {
        (Reply::Discarded, [U32]) => None,
        (Reply::Returned, [U32]) => Some(Of(element)),
        (Reply::Deferred, &[U32, fetched]) if is_local_buffer(fetched, element) => None,
        _ => return None,
    };
    (op.supports(element) && values.iter().all(|&value| value == Of(element))).then_some(result)
}

pub(super) fn watch(watch: Watch, operands: &[Type]) -> Option<Option<Type>> {
    let [signals @ Buffer(_, word), expected, ref rest @ ..] = *operands else { return None };
    let mask = match (watch.quantifier, rest) {
        (Quantifier::First, []) | (Quantifier::All | Quantifier::Any, _) => rest,
        (Quantifier::Some, &[indices, ref mask @ ..])
            if is_local_buffer(indices, Scalar::Usize) =>
        {
            mask
        }
        _ => return None,
    };
    let fits = is_number(word)
        && is_local_buffer(signals, word)
        && (expected == Of(word) || is_local_buffer(expected, word))
        && mask.len() <= 1
        && mask.iter().all(|&mask| is_local_buffer(mask, Scalar::I32));
    fits.then_some(match (watch.quantifier, watch.blocks) {
        (Quantifier::First, true) => Some(Of(word)),
        (Quantifier::All, true) => None,
        (Quantifier::First | Quantifier::All, false) => Some(BOOL),
        (Quantifier::Any | Quantifier::Some, _) => Some(USIZE),
    })
}

pub(super) fn team_query(query: TeamQuery, operands: &[Type]) -> bool {
    match query {
        TeamQuery::Size => operands == [TEAM],
        TeamQuery::RankOf | TeamQuery::Pe => operands == [TEAM, U32],
        TeamQuery::Translate => operands == [TEAM, U32, TEAM],
    }
}

pub(super) fn team(op: TeamOp, operands: &[Type]) -> bool {
    let [TEAM, destination, Buffer(Space::Sym, element), USIZE, ref rest @ ..] = *operands else {
        return matches!(op, TeamOp::Barrier | TeamOp::Sync) && operands == [TEAM];
    };
    is_local_buffer(destination, element)
        && match op {
            TeamOp::Broadcast => rest == [U32],
            TeamOp::Alltoallv => {
                matches!(*rest, [received, Buffer(Space::Sym, Scalar::U32)] if is_local_buffer(received, Scalar::U32))
            }
            TeamOp::Fcollect | TeamOp::Alltoall => rest.is_empty(),
            _ => rest.is_empty() && is_number(element) && op.combination(element).is_some(),
        }
}
