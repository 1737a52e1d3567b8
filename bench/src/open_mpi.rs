//! Peers that are C programs for Open MPI. Each checks its own result, and then prints its time.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// Keeps Open MPI on shared memory and the loopback interface.
const LAUNCH_FLAGS: &str = "--allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo \
    --mca btl self,vader --mca pml ob1 --mca osc sm --mca memory ^patcher -x UCX_TLS=sm,self \
    -x SHMEM_SYMMETRIC_HEAP_SIZE=256M";

pub(crate) struct Peer {
    launcher: String,
    program: PathBuf,
    flag: Option<&'static str>,
}

impl Peer {
    /// Builds `peers/NAME.c`. `family` is `mpi` or `osh`.
    pub(crate) fn build(family: &str, name: &str) -> Result<Self> {
        let program = std::env::current_exe()?.with_file_name(format!("peer-{name}"));
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("peers/{name}.c"));
        let built = Command::new(format!("{family}cc"))
            .arg("-O2")
            .arg(source)
            .arg("-o")
            .arg(&program)
            .status();
        ensure!(
            built.context("cannot start Open MPI's compiler")?.success(),
            "cannot build {name}.c"
        );
        Ok(Self { launcher: format!("{family}run"), program, flag: None })
    }

    /// This executable, with a flag that makes it a rank.
    pub(crate) fn ourselves(flag: &'static str) -> Result<Self> {
        Ok(Self { launcher: "mpirun".into(), program: std::env::current_exe()?, flag: Some(flag) })
    }

    /// The seconds of one round.
    pub(crate) fn run(&self, processes: u32, rounds: u32) -> Result<f64> {
        let mut command = Command::new(&self.launcher);
        command.args(LAUNCH_FLAGS.split_whitespace()).args(["-np", &processes.to_string()]);
        let output = command
            .arg(&self.program)
            .args(self.flag)
            .arg(rounds.to_string())
            .output()
            .context("cannot start Open MPI")?;
        let text = String::from_utf8_lossy(&output.stdout);
        let figure = text
            .lines()
            .find_map(|line| line.strip_prefix("seconds "))
            .filter(|_| output.status.success());
        Ok(figure
            .with_context(|| {
                format!("the peer failed: {}", String::from_utf8_lossy(&output.stderr))
            })?
            .parse()?)
    }
}
