//! `pto run`: one launch on every PE, between two barriers.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::OnceLock;

use pto_runtime::__command::resolve;
use pto_runtime::prelude::*;
use pto_runtime::{Error, Ir, Options, Parameter, ParameterKind};

use crate::arguments::{Given, PE_MARK, path_for, paths_for};
use crate::files::{self, Source};
use crate::{Failure, Outcome};
use pto_runtime::__command::Array;

const HELP: &str = "A VALUE is a number, or for a buffer one of:
  data.npy       The same array on every PE
  data{pe}.npy   A file for each PE
  zeros:4x256    Zeros of this shape
  empty:1024     Memory that check mode takes for unwritten

Examples:
  pto run scale.ptoir --pes 1 --threads 256 --arg x=x.npy --arg factor=2.5 --out x=y.npy
  pto run ring.ptoir --pes 4 --mode check --arg inbox=empty:64 --arg message=in{pe}.npy";

const DEFAULT_THREADS: u32 = 32;

/// Launch a file's kernel on every PE
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Run {
    file: PathBuf,
    /// What a parameter gets; every one needs this
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    arg: Vec<(String, String)>,
    /// Save a buffer as .npy: for each PE if FILE has {pe} in it, or else all stacked along a new first axis
    #[arg(long, value_name = "NAME=FILE", value_parser = assignment)]
    out: Vec<(String, String)>,
    /// The blocks of the grid
    #[arg(long, value_name = "X[,Y[,Z]]", default_value = "1", value_parser = extent)]
    blocks: Dim3,
    /// The threads of a block of SIMT code [default: 32]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = extent)]
    threads: Option<Dim3>,
    #[command(flatten)]
    options: Options,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) =
        text.split_once('=').ok_or("expected a parameter's name, `=` and a value")?;
    Ok((name.trim_start_matches('%').into(), value.into()))
}

fn extent(text: &str) -> Result<Dim3, &'static str> {
    let counts = text
        .split([',', 'x'])
        .map(|count| count.parse().ok().filter(|&count| count > 0))
        .collect::<Option<Vec<u32>>>();
    match counts.as_deref() {
        Some(&[x]) => Ok(dim3(x, 1, 1)),
        Some(&[x, y]) => Ok(dim3(x, y, 1)),
        Some(&[x, y, z]) => Ok(dim3(x, y, z)),
        _ => Err("expected one to three positive numbers"),
    }
}

fn position(parameters: &[Parameter], name: &str) -> Outcome<usize> {
    parameters.iter().position(|parameter| parameter.name() == name).ok_or_else(|| {
        let all = Vec::from_iter(parameters.iter().map(Parameter::to_string)).join(", ");
        Failure::Usage(format!("the kernel has no parameter `{name}`; it takes ({all})"))
    })
}

fn stack(name: &str, mut arrays: Vec<Array>) -> Outcome<Array> {
    if arrays.len() == 1 {
        return Ok(arrays.remove(0));
    }
    if arrays.iter().any(|array| array.shape != arrays[0].shape) {
        return Err(Failure::Usage(format!(
            "`{name}` has different shapes on the PEs, so its file's name needs `{PE_MARK}` in it"
        )));
    }
    let shape = [&[arrays.len() as u64], &arrays[0].shape[..]].concat();
    Ok(Array { shape, bytes: arrays.into_iter().flat_map(|array| array.bytes).collect() })
}

impl Run {
    fn arguments(&self, parameters: &[Parameter]) -> Outcome<Vec<Given>> {
        let mut texts = vec![None; parameters.len()];
        for (name, text) in &self.arg {
            if texts[position(parameters, name)?].replace(text).is_some() {
                return Err(Failure::Usage(format!("`{name}` is given twice")));
            }
        }
        let given = |(parameter, text): (&Parameter, Option<&String>)| match text {
            Some(text) => Given::parse(parameter, text, self.options.pes()),
            None => {
                Err(Failure::Usage(format!("`{parameter}` needs `--arg {}=..`", parameter.name())))
            }
        };
        parameters.iter().zip(texts).map(given).collect()
    }

    /// The position of each output's parameter.
    fn outputs(&self, parameters: &[Parameter]) -> Outcome<Vec<usize>> {
        // A pipe or a device can take the timeline and then a buffer.
        let is_file = |path: &PathBuf| path.is_file() || !path.exists();
        let timeline = self.options.timeline_files().into_iter().filter(is_file);
        let mut taken: HashSet<PathBuf> = timeline.flat_map(|path| resolve(&path)).collect();
        let output = |(name, file): &(String, String)| {
            let position = position(parameters, name)?;
            if !matches!(
                parameters[position].kind(),
                ParameterKind::Private | ParameterKind::Symmetric
            ) {
                return Err(Failure::Usage(format!(
                    "`{}` is no buffer, so it cannot be saved",
                    parameters[position]
                )));
            }
            if file == "-" {
                return Err(Failure::Usage("for standard output, write `/dev/stdout`".into()));
            }
            for path in paths_for(file, self.options.pes()) {
                if !taken.insert(resolve(&path).unwrap_or(path.clone())) {
                    return Err(Failure::Usage(format!(
                        "two outputs would go to {}",
                        path.display()
                    )));
                }
            }
            Ok(position)
        };
        self.out.iter().map(output).collect()
    }

    fn threads(&self, ir: &Ir) -> Outcome<Dim3> {
        let bound = ir.launch_bounds().unwrap_or(1);
        let threads = self.threads.unwrap_or(dim3(bound.min(DEFAULT_THREADS), 1, 1));
        if [threads.y, threads.z].into_iter().fold(threads.x, u32::saturating_mul) > bound {
            return Err(Failure::Usage(match ir.launch_bounds() {
                Some(_) => format!("`--threads` exceeds the kernel's bound, `simt({bound})`"),
                None => "`--threads` is for SIMT kernels only".into(),
            }));
        }
        Ok(threads)
    }

    /// Each PE asks for itself, since under MPI it may have a machine of its own.
    fn check_saving(&self, pe: &Pe<'_>) -> Result<(), String> {
        if !pe.has_data() && !self.out.is_empty() {
            return Err("`--no-data` computes nothing for `--out` to save".into());
        }
        let mut own = self.out.iter().filter(|(_, file)| pe.id() == 0 || file.contains(PE_MARK));
        own.try_for_each(|(_, file)| files::check_writable(&path_for(file, pe.id())))
    }

    /// One PE's program. Returns its number and its outputs.
    fn program(
        &self,
        pe: &Pe<'_>,
        ir: &Ir,
        threads: Dim3,
        given: &[Given],
        outputs: &[usize],
    ) -> Result<(u32, Vec<Array>)> {
        let placed =
            given.iter().zip(ir.parameters()).map(|(given, parameter)| given.place(pe, &parameter));
        let (arguments, readers): (Vec<_>, Vec<_>) = placed.collect::<Result<_>>()?;
        pe.barrier_all()?;
        ir.launch(pe, self.blocks, threads, &arguments)?;
        pe.barrier_all()?;
        Ok((
            pe.id(),
            outputs.iter().flat_map(|&n| &readers[n]).map(|read| read()).collect::<Result<_>>()?,
        ))
    }

    pub(crate) fn execute(&self) -> Outcome {
        let ir = Source::read(&self.file)?.ir()?;
        let parameters = ir.parameters();
        let (given, outputs) = (self.arguments(&parameters)?, self.outputs(&parameters)?);
        let world = ir.target().into_iter().fold(self.options.world(), World::default_target);
        let (threads, refusal) = (self.threads(&ir)?, OnceLock::new());
        let outcome = world.run(|pe| {
            self.check_saving(pe)
                .map_err(|why| Error::host(refusal.get_or_init(|| why).clone()))?;
            self.program(pe, &ir, threads, &given, &outputs)
        });
        if let Some(why) = refusal.into_inner() {
            return Err(Failure::Usage(why));
        }
        let (pes, results): (Vec<_>, Vec<_>) =
            outcome.map_err(Error::without_host_lines)?.into_iter().unzip();
        let (mut results, mut files) =
            (Vec::from_iter(results.into_iter().map(Vec::into_iter)), Vec::new());
        for ((name, file), &n) in self.out.iter().zip(&outputs) {
            let (arrays, element) =
                (results.iter_mut().flat_map(Iterator::next), parameters[n].element());
            if file.contains(PE_MARK) {
                files.extend(
                    pes.iter()
                        .zip(arrays)
                        .map(|(&pe, array)| (path_for(file, pe), array.encode(element))),
                );
            } else if pes.len() < self.options.pes() as usize {
                return Err(Failure::Usage(format!(
                    "under MPI each rank saves its own file, so the name {file} needs `{PE_MARK}` in it"
                )));
            } else {
                files.push((file.into(), stack(name, arrays.collect())?.encode(element)));
            }
        }
        files::write_all(files)
    }
}
