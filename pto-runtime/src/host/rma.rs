//! Transfers, signals and collectives on a stream.
//!
//! Each is a launch of a kernel that makes one call, as in CANN SHMEM. So it means what it means in
//! a kernel, and its faults point at the host's line.

use std::any::TypeId;
use std::panic::Location as Caller;

use pto_ir::lang::scalar::{Element, Integer, Number, RmaElement, SignalWord};
use pto_ir::lang::{self, Cmp, Gm, Storable, Sym, Team, TeamRank, Transferable, Update};
use pto_ir::stage::{Val, constant};
use pto_ir::syntax::HostCall;
use pto_ir::{Code, Diagnostic, Location};

use super::argument::{Argument, Contents};
use super::context::located;
use super::launch::{Extent, Queue, submit};
use super::pe::Pe;
use super::polling;
use super::stream::Stream;
use crate::error::Result;
use crate::kernels::{Definition, KernelId};

/// A query from the host counts as this many loop iterations.
const STEPS_PER_QUERY: u64 = 1000;

impl Stream<'_> {
    /// `choice` tells apart the kernels that one `build` can make.
    #[track_caller]
    fn enqueue<F: Fn(&mut HostCall) + 'static>(
        &self,
        name: &str,
        choice: u8,
        arguments: Vec<Contents>,
        build: F,
    ) -> Result<()> {
        let site = Caller::caller();
        let build = || {
            let mut kernel = HostCall::new(name, Location::of_host(site));
            build(&mut kernel);
            kernel.finish()
        };
        let id = &KernelId::Built(TypeId::of::<F>());
        let definition = Definition { id, host_call: Some((site, choice)), build: &build };
        submit(self, definition, &1.into_grid(), arguments, site)
    }
}

/// Defines methods that make the kernels' call of the same name. A parameter is marked `buffer`,
/// `value`, or `choice` if it selects a variant of the call.
macro_rules! host_calls {
    (on $owners:tt: $(fn $name:ident $generics:tt $parameters:tt;)*) => {
        $(host_calls!(@owners $owners $name $generics $parameters);)*
    };
    (@owners [$($owner:ident)*] $name:ident $generics:tt $parameters:tt) => {
        $(host_calls!(@method $owner $name $generics $parameters);)*
    };
    (@method $owner:ident $name:ident [$($generics:tt)*] ($($kind:ident $parameter:ident: $ty:ty),*)) => {
        impl $owner<'_> {
            #[doc = concat!("Queues a [`", stringify!($name), "`](crate::kernel::", stringify!($name), "()), as a launch of its own.")]
            #[track_caller]
            #[allow(clippy::too_many_arguments, reason = "they are those of the kernels' call")]
            pub fn $name<$($generics)*>(&self, $($parameter: host_calls!(@type $kind $ty)),*) -> Result<()> {
                let choice = 0 $(| host_calls!(@choice $kind $parameter))*;
                let arguments = std::iter::empty()$(.chain(host_calls!(@pack $kind $parameter $ty)))*.collect();
                Queue::queue(self).enqueue(stringify!($name), choice, arguments, move |kernel| {
                    $(let $parameter: Val<$ty> = host_calls!(@declare $kind $parameter kernel);)*
                    kernel.call(lang::$name($($parameter),*));
                })
            }
        }
    };
    (@type buffer $ty:ty) => { impl Argument<$ty> };
    (@type $kind:ident $ty:ty) => { $ty };
    (@choice choice $parameter:ident) => { $parameter as u8 };
    (@choice $kind:ident $parameter:ident) => { 0 };
    (@pack choice $parameter:ident $ty:ty) => { None };
    (@pack $kind:ident $parameter:ident $ty:ty) => { Some(Argument::<$ty>::pack($parameter).erase()) };
    (@declare choice $parameter:ident $kernel:ident) => { constant($parameter) };
    (@declare $kind:ident $parameter:ident $kernel:ident) => { $kernel.parameter(stringify!($parameter)) };
}

host_calls! { on [Pe Stream]:
    fn put[T: Transferable](buffer dst: Sym<T>, buffer src: Gm<T>, value count: usize, value pe: u32);
    fn get[T: Transferable](buffer dst: Gm<T>, buffer src: Sym<T>, value count: usize, value pe: u32);
    fn put_mem[T: Storable, U: Storable](buffer dst: Sym<T>, buffer src: Gm<U>, value count: usize, value pe: u32);
    fn get_mem[T: Storable, U: Storable](buffer dst: Gm<T>, buffer src: Sym<U>, value count: usize, value pe: u32);
    fn iput[T: RmaElement](buffer dst: Sym<T>, buffer src: Gm<T>, value dst_stride: usize, value src_stride: usize,
        value count: usize, value pe: u32);
    fn iget[T: RmaElement](buffer dst: Gm<T>, buffer src: Sym<T>, value dst_stride: usize, value src_stride: usize,
        value count: usize, value pe: u32);
    fn p[T: RmaElement](buffer dst: Sym<T>, value value: T, value pe: u32);
    fn put_signal[T: Transferable, W: SignalWord](buffer dst: Sym<T>, buffer src: Gm<T>, value count: usize,
        buffer signal: Sym<W>, value value: W, choice update: Update, value pe: u32);
    fn signal_op[W: SignalWord](buffer signal: Sym<W>, value value: W, choice update: Update, value pe: u32);
    fn quiet[]();
    fn broadcast[T: Storable](value team: Team, buffer dst: Gm<T>, buffer src: Sym<T>, value count: usize, value root: TeamRank);
}

macro_rules! collectives {
    ($($bound:ident: $($name:ident)*;)*) => {$($(
        host_calls! { on [Pe Stream]:
            fn $name[T: $bound](value team: Team, buffer dst: Gm<T>, buffer src: Sym<T>, value count: usize);
        }
    )*)*};
}

collectives! {
    Storable: fcollect alltoall;
    Number: sum_reduce prod_reduce max_reduce min_reduce;
    Integer: and_reduce or_reduce xor_reduce;
}

// A PE's own barriers and waits hold up its host.
host_calls! { on [Stream]:
    fn wait_until[W: SignalWord](buffer signal: Gm<W>, choice cmp: Cmp, value value: W);
    fn wait_until_all[W: SignalWord](buffer signals: Gm<W>, choice cmp: Cmp, value value: W);
    fn barrier_all[]();
    fn barrier[](value team: Team);
}

impl Pe<'_> {
    /// Queues a [`wait_until`](crate::kernel::wait_until), and waits for it.
    #[track_caller]
    pub fn wait_until<W: SignalWord>(
        &self,
        signal: impl Argument<Gm<W>>,
        cmp: Cmp,
        value: W,
    ) -> Result<()> {
        self.default_stream.wait_until(signal, cmp, value)?;
        self.default_stream.synchronize()
    }

    /// Queues a [`wait_until_all`](crate::kernel::wait_until_all), and waits for it.
    #[track_caller]
    pub fn wait_until_all<W: SignalWord>(
        &self,
        signals: impl Argument<Gm<W>>,
        cmp: Cmp,
        value: W,
    ) -> Result<()> {
        self.default_stream.wait_until_all(signals, cmp, value)?;
        self.default_stream.synchronize()
    }

    /// Launches a kernel whose first parameter takes its result, and waits for that.
    #[track_caller]
    fn query<T: Element, F: Fn(&mut HostCall) + 'static>(
        &self,
        name: &str,
        choice: u8,
        mut arguments: Vec<Contents>,
        build: F,
    ) -> Result<T> {
        let parts = || arguments.iter().flat_map(|argument| &argument.0);
        let question =
            Vec::from_iter(parts().flat_map(|part| part.words.clone()).chain([choice.into()]));
        let memory = Vec::from_iter(
            parts().filter_map(|part| Some(part.buffer.as_ref()?.mapping.host_bytes())),
        );
        let in_query = polling::begin_query(self.host());
        let result = self.alloc::<T>(1)?;
        arguments.insert(0, Argument::<Gm<T>>::pack(&result).erase());
        self.default_stream.enqueue(name, choice, arguments, build)?;
        let answer = result.read()?[0];
        drop(in_query);
        self.count_repeats(bytemuck::bytes_of(&answer))?;
        polling::note_answer(
            self.host(),
            Caller::caller(),
            &question,
            &memory,
            bytemuck::bytes_of(&answer),
        )?;
        Ok(answer)
    }

    /// Ends a host's loop that asks the same question for ever.
    #[track_caller]
    fn count_repeats(&self, answer: &[u8]) -> Result<()> {
        let query =
            (Caller::caller(), answer.iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte)));
        let repeats =
            self.last_query.get().filter(|last| last.0 == query).map_or(1, |last| last.1 + 1);
        self.last_query.set(Some((query, repeats)));
        if repeats <= (self.host().machine.settings.step_limit / STEPS_PER_QUERY).max(1) {
            return Ok(());
        }
        let message = format!("the host has had the same answer {repeats} times in a row");
        let help = "wait with `wait_until`, or raise the limit: `--step-limit`";
        Err(located(Diagnostic::new(Code::StepLimit, message).help(help), query.0))
    }
}

/// Defines methods that queue a call on the default stream, and wait for its result. The call
/// yields `$stored`, which `$convert` makes the result of.
macro_rules! host_queries {
    ($(fn $name:ident[$($generics:tt)*]($($kind:ident $parameter:ident: $ty:ty),*) -> $result:ty, via $stored:ty, $convert:expr;)*) => {
        impl Pe<'_> {$(
            #[doc = concat!("Queues a [`", stringify!($name), "`](crate::kernel::", stringify!($name), "()), and waits for its result.")]
            #[track_caller]
            pub fn $name<$($generics)*>(&self, $($parameter: host_calls!(@type $kind $ty)),*) -> Result<$result> {
                let choice = 0 $(| host_calls!(@choice $kind $parameter))*;
                let arguments = std::iter::empty()$(.chain(host_calls!(@pack $kind $parameter $ty)))*.collect();
                let answer: $stored = self.query(stringify!($name), choice, arguments, move |kernel| {
                    let result: Val<Gm<$stored>> = kernel.parameter("result");
                    $(let $parameter: Val<$ty> = host_calls!(@declare $kind $parameter kernel);)*
                    let value = kernel.call(lang::$name($($parameter),*));
                    let value = kernel.call(Val::<$stored>::from(value));
                    kernel.call(lang::store_volatile(result, value));
                })?;
                Ok($convert(answer))
            }
        )*}
    };
}

host_queries! {
    fn g[T: RmaElement](buffer src: Sym<T>, value pe: u32) -> T, via T, T::from;
    fn signal_fetch[W: SignalWord](buffer signal: Sym<W>) -> W, via W, W::from;
    fn test[W: SignalWord](buffer signal: Gm<W>, choice cmp: Cmp, value value: W) -> bool, via u8, |bit| bit != 0;
    fn test_all[W: SignalWord](buffer signals: Gm<W>, choice cmp: Cmp, value value: W) -> bool, via u8, |bit| bit != 0;
    fn test_any[W: SignalWord](buffer signals: Gm<W>, choice cmp: Cmp, value value: W) -> usize, via usize, usize::from;
    fn wait_until_any[W: SignalWord](buffer signals: Gm<W>, choice cmp: Cmp, value value: W) -> usize, via usize, usize::from;
}
