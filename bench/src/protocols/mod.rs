//! SIMT programs of the shapes that users check. Each verifies its own result.

mod dispatch;
mod rows;
mod table;

use anyhow::{Error, Result, bail};
use examples::{Verdict, ll_allreduce};
use pto_runtime::prelude::*;

/// Runs one of them with the options of the environment: `--protocol NAME SIZE`.
pub(crate) const FLAG: &str = "--protocol";

#[derive(Clone, Copy)]
pub(crate) enum Protocol {
    /// The example `ll_allreduce`.
    Packets { pes: u32, launches: usize, cols: usize },
    /// Three rounds of a mixture of experts, with so many tokens on each of 8 PEs.
    Dispatch { tokens: usize },
    /// An all-reduce of so many rows over 8 PEs.
    Rows { rows: usize },
    /// So many blocks, each thread of which sums one small table.
    Table { blocks: usize },
}

impl Protocol {
    pub(crate) fn parse(name: &str, size: &str) -> Result<Self> {
        Ok(match name {
            "dispatch" => Self::Dispatch { tokens: size.parse()? },
            "rows" => Self::Rows { rows: size.parse()? },
            "table" => Self::Table { blocks: size.parse()? },
            _ => bail!("there is no protocol `{name}`"),
        })
    }

    pub(crate) fn world(self) -> World {
        World::new(match self {
            Self::Packets { pes, .. } => pes,
            Self::Dispatch { .. } | Self::Rows { .. } => 8,
            Self::Table { .. } => 1,
        })
        .quiet(true)
    }

    pub(crate) fn run(self, world: &World) -> Result<()> {
        let verdicts: Vec<Verdict> = match self {
            Self::Packets { pes, launches, cols } => {
                let expected = ll_allreduce::on_the_host(pes, launches, cols);
                world.run(|pe| ll_allreduce::program(pe, launches, cols, &expected))
            }
            Self::Dispatch { tokens } => world.run(|pe| dispatch::program(pe, tokens)),
            Self::Rows { rows } => world.run(|pe| rows::program(pe, rows)),
            Self::Table { blocks } => world.run(|pe| table::program(pe, blocks)),
        }?;
        anyhow::ensure!(world.warnings().is_empty(), "the protocol draws warnings");
        verdicts.into_iter().try_for_each(|verdict| verdict.map_err(Error::msg))
    }
}
