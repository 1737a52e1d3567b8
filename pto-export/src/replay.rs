//! The host program that repeats a run on the hardware, and the files of its inputs and expected values.
//!
//! Allocations may wait for kernels on the hardware, and in the simulator they never do. So the program makes
//! all of them first, frees none, and lets the hosts meet wherever they met for a symmetric one.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt::Write;

use itertools::Itertools;
use pto_ir::ir::{Constant, Record, Scalar};

use crate::cpp::{element_type, literal, source_line, string_literal};
use crate::run::{Action, Argument, Comparison, Event, Launch, Part, Run, Step};

/// The program's text, and each PE's data.
pub(crate) fn program(run: &Run<'_>, launchers: &[String]) -> (String, Vec<Vec<u8>>) {
    let mut text: String =
        "// Repeats a run of the simulator, and compares what it reads with what that run read.\n"
            .into();
    text += "#include \"kernels.h\"\n#include \"support/replay.h\"\n";
    let (mut known, mut programs, mut data) =
        (HashMap::<String, String>::new(), Vec::<String>::new(), Vec::<Vec<u8>>::new());
    for (pe, steps) in run.hosts.iter().enumerate() {
        let mut host = Host::new(run, launchers, steps);
        steps.iter().for_each(|step| host.step(step));
        // PEs that differ only in their data share a function.
        let name: &String =
            known.entry(host.allocations + &host.calls).or_insert_with_key(|body| {
                let _ = write!(text, "\nstatic void as_pe_{pe}(rs::Replay &run) {{\n{body}}}\n");
                format!("as_pe_{pe}")
            });
        programs.push(name.clone());
        data.push(host.data);
    }
    let split = |step: &Step| if let Action::Split(team) = step.action { Some(team) } else { None };
    let teams: BTreeSet<u64> = run.hosts.iter().flatten().filter_map(split).collect();
    let teams: String = teams.iter().map(|team| format!("{team}ul")).join(", ");
    let _ = write!(
        text,
        "\nint main() {{\n    return rs::replay({{{}}}, {{{teams}}}, {});\n}}\n",
        programs.join(", "),
        heap_bytes(run)
    );
    (text, data)
}

/// The symmetric heap's size, with room for each buffer's alignment.
fn heap_bytes(run: &Run<'_>) -> u64 {
    let bytes = |step: &Step| match step.action {
        Action::Allocate { element, len, alignment, is_symmetric: true } => {
            len as u64 * u64::from(element.size()) + 2 * alignment.max(LEAST_ALIGNMENT)
        }
        _ => 0,
    };
    run.hosts[0].iter().map(bytes).sum()
}

/// Both vendors' allocators give at least this.
const LEAST_ALIGNMENT: u64 = 512;

/// One PE's function.
struct Host<'a> {
    run: &'a Run<'a>,
    launchers: &'a [String],
    allocations: String,
    calls: String,
    /// What the calls write and expect, in their order.
    data: Vec<u8>,
    /// The type and the length of each buffer.
    buffers: Vec<(Scalar, usize)>,
    /// The entries that each stream has had.
    entries: HashMap<usize, u64>,
    /// The events that are needed once their stream has gone on, or by another stream.
    recorded: HashSet<Event>,
}

/// The stream that gets another entry.
fn queue(action: &Action) -> Option<usize> {
    match *action {
        Action::Launch(Launch { stream, .. })
        | Action::Query { launch: Launch { stream, .. }, .. }
        | Action::Hold { stream, .. } => Some(stream),
        _ => None,
    }
}

impl<'a> Host<'a> {
    fn new(run: &'a Run<'a>, launchers: &'a [String], steps: &[Step]) -> Self {
        let (mut entries, mut recorded) = (HashMap::<usize, u64>::new(), HashSet::<Event>::new());
        for Step { action, .. } in steps {
            match *action {
                Action::Synchronize(event) if entries.get(&event.stream) == Some(&event.count) => {}
                Action::Synchronize(event) | Action::Hold { event, .. } => recorded.extend([event]),
                _ => {}
            }
            queue(action).inspect(|&stream| *entries.entry(stream).or_default() += 1);
        }
        let (allocations, calls, data, buffers, entries) = Default::default();
        Self { run, launchers, allocations, calls, data, buffers, entries, recorded }
    }

    fn step(&mut self, Step { action, site }: &Step) {
        let place: String = string_literal(&source_line(site.file(), site.line()));
        let name = |Event { stream, count }: Event| format!("event_{stream}_{count}");
        let call: Option<String> = match action {
            &Action::Allocate { element, len, alignment, is_symmetric } => {
                let (number, kind): (usize, &str) =
                    (self.buffers.len(), if is_symmetric { "symmetric" } else { "alloc" });
                let (ty, alignment): (String, u64) =
                    (element_type(element), alignment.max(LEAST_ALIGNMENT));
                let _ = writeln!(
                    self.allocations,
                    "    [[maybe_unused]] const auto buffer_{number} = run.{kind}<{ty}>({len}, {alignment}, {place});"
                );
                self.buffers.push((element, len));
                // Two meetings in a row both stay, since another PE may do something between them.
                is_symmetric.then(|| "run.meet(0ul)".into())
            }
            Action::Write { part, bytes } => {
                self.data.extend(bytes);
                Some(format!("run.write({}, {place})", self.part(*part, None)))
            }
            Action::Read { part, bytes, element, comparison, is_poll } => {
                let (part, layout): (String, String) = (self.part(*part, None), layout(element));
                self.data.extend(if *comparison == Comparison::Skipped { &[] } else { &bytes[..] });
                Some(match comparison {
                    Comparison::Skipped => format!("run.skip({place})"),
                    Comparison::AnyOrder => {
                        format!("run.expect_in_any_order({part}, {layout}, {place})")
                    }
                    Comparison::InOrder if *is_poll => {
                        format!("run.poll({part}, {layout}, {place})")
                    }
                    Comparison::InOrder => format!("run.expect({part}, {layout}, {place})"),
                })
            }
            Action::Launch(launch) => Some(format!("run.check({}, {place})", self.launch(launch))),
            Action::Query { launch, answer } => {
                self.data.extend(answer.to_le_bytes());
                Some(format!("run.ask([&] {{ return {}; }}, {place})", self.launch(launch)))
            }
            // What comes before a stream's first entry is over from the start.
            Action::Hold { event: Event { count: 0, .. }, .. }
            | Action::Synchronize(Event { count: 0, .. }) => None,
            &Action::Hold { stream, event } => Some(format!("run.hold({stream}, {})", name(event))),
            &Action::Synchronize(event)
                if self.entries.get(&event.stream) == Some(&event.count) =>
            {
                Some(format!("run.synchronize(run.stream({}), {place})", event.stream))
            }
            &Action::Synchronize(event) => Some(format!("run.wait_for({}, {place})", name(event))),
            Action::Meet { team, is_barrier } => {
                Some(format!("run.{}({team}ul)", if *is_barrier { "barrier" } else { "meet" }))
            }
            Action::Split(_) => None,
        };
        self.calls.extend(call.map(|call| format!("    {call};\n")));
        if let Some(stream) = queue(action) {
            let count: &mut u64 = self.entries.entry(stream).or_default();
            *count += 1;
            let event = Event { stream, count: *count };
            if self.recorded.contains(&event) {
                let _ =
                    writeln!(self.calls, "    const auto {} = run.record({stream});", name(event));
            }
        }
    }

    /// With elements of the `wanted` type, or else of any.
    fn part(&self, Part { buffer, offset, bytes }: Part, wanted: Option<Scalar>) -> String {
        let (own, len): (Scalar, usize) = self.buffers[buffer];
        let is_whole = |element: Scalar| (offset | bytes).is_multiple_of(element.size() as usize);
        let element: Scalar = wanted.unwrap_or(if is_whole(own) { own } else { Scalar::U8 });
        let (size, mut text): (usize, String) =
            (element.size() as usize, format!("buffer_{buffer}"));
        if element != own {
            text += &format!(".cast<{}>()", element_type(element));
        }
        if bytes != len * own.size() as usize {
            text += &format!(".slice({}, {})", offset / size, bytes / size);
        }
        text
    }

    fn launch(&self, Launch { kernel, stream, grid, arguments }: &Launch) -> String {
        let function = self.run.kernels[*kernel].module.kernel();
        let extents = |extents: [u32; 3]| match extents {
            [x, 1, 1] => x.to_string(),
            _ => format!("{{{}}}", extents.iter().join(", ")),
        };
        let arguments = arguments.iter().zip(&function.parameters).map(|(argument, &parameter)| {
            let element: Scalar = function.values[parameter].ty.element();
            match *argument {
                Argument::Scalar(constant) => host_literal(constant),
                Argument::Buffer(part) => self.part(part, Some(element)),
                Argument::Empty => "{}".into(),
                Argument::Answer => format!("run.answer<{}>()", element_type(element)),
            }
        });
        let grid = [format!("run.stream({stream})"), extents(grid.blocks)]
            .into_iter()
            .chain(function.mode.is_simt().then(|| extents(grid.threads)));
        format!("kernels::{}({})", self.launchers[*kernel], grid.chain(arguments).join(", "))
    }
}

/// The functions that make the other constants in a kernel are device code.
fn host_literal(constant: Constant) -> String {
    match constant.scalar() {
        Scalar::F32 | Scalar::F64 if constant.as_float().is_finite() => {
            literal(constant).to_string()
        }
        scalar if scalar.is_integer() || scalar == Scalar::Bool => literal(constant).to_string(),
        scalar => format!("rs::from_bits<{}>({:#x})", element_type(scalar), constant.bits()),
    }
}

/// The scalars of one element, as the replay's `Layout` lists them.
fn layout(element: &Record) -> String {
    let mut scalars: Vec<Scalar> = Vec::new();
    flatten(element, &mut scalars);
    let runs = scalars
        .into_iter()
        .dedup_with_count()
        .map(|(count, scalar)| format!("rs::field<{}>({count})", element_type(scalar)));
    format!("{{{}}}", runs.format(", "))
}

fn flatten(record: &Record, scalars: &mut Vec<Scalar>) {
    match record {
        Record::Scalar(scalar) => {
            scalars.extend(scalar.packed_half().map_or(vec![*scalar], |half| vec![half; 2]))
        }
        Record::Array(len, element) => (0..*len).for_each(|_| flatten(element, scalars)),
        Record::Struct(fields) => fields.iter().for_each(|(_, field)| flatten(field, scalars)),
    }
}
