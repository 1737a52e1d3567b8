//! The constants that a profile has.

/// The values that a constant may take.
#[derive(Clone, Copy)]
pub(super) enum Domain {
    /// Above zero.
    Rate,
    /// Zero or more.
    Cost,
    /// A whole number from 1.
    Count,
    /// A power of two that divides the alignment of every buffer.
    Line,
}

const LEAST_RATE: f64 = 0.001;
const LONGEST_LINE: u32 = 512;
const GREATEST: f64 = 1e6;

impl Domain {
    /// Says what is expected, unless `value` is that.
    pub(super) fn check(self, value: f64) -> Result<(), String> {
        let (least, noun) = match self {
            Self::Rate => (LEAST_RATE, "a number"),
            Self::Cost => (0.0, "a number"),
            Self::Count => (1.0, "a whole number"),
            Self::Line if (0..=LONGEST_LINE.ilog2()).any(|bits| f64::from(1 << bits) == value) => {
                return Ok(());
            }
            Self::Line => return Err(format!("a power of two from 1 to {LONGEST_LINE}")),
        };
        let is_valid = (least..=GREATEST).contains(&value)
            && (!matches!(self, Self::Count) || value.fract() == 0.0);
        if is_valid { Ok(()) } else { Err(format!("{noun} from {least} to {GREATEST}")) }
    }
}

macro_rules! constants {
    ($($name:ident = $key:literal, $domain:ident;)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) enum Constant {
            $($name,)*
        }

        /// The key and the domain of each [`Constant`], in order.
        pub(super) const CONSTANTS: &[(&str, Domain)] = &[$(($key, Domain::$domain),)*];
    };
}

impl Constant {
    pub(crate) fn key(self) -> &'static str {
        CONSTANTS[self as usize].0
    }

    /// Whether its unit is the core's cycle.
    pub(crate) fn counts_cycles(self) -> bool {
        self.key().ends_with("_cycles")
    }
}

// `ascend910b.toml` says what each means.
constants! {
    HostLaunch = "host.launch_us", Cost;
    KernelStart = "host.kernel_start_us", Cost;
    HostSynchronize = "host.synchronize_us", Cost;
    Clock = "core.clock_ghz", Rate;
    ScalarCycles = "core.scalar_cycles", Rate;
    WarpCycles = "core.warp_cycles", Rate;
    QueuedInstructions = "core.queued_instructions", Count;
    VectorLoad = "vector.load_gb_per_s", Rate;
    VectorStore = "vector.store_gb_per_s", Rate;
    VectorLatency = "vector.latency_cycles", Cost;
    LightCycles = "vector.light_cycles", Rate;
    ArithmeticCycles = "vector.arithmetic_cycles", Rate;
    DivideCycles = "vector.divide_cycles", Rate;
    ReduceCycles = "vector.reduce_cycles", Rate;
    CompositeCycles = "vector.composite_cycles", Rate;
    SortCycles = "vector.sort_cycles", Rate;
    MergeCycles = "vector.merge_cycles", Rate;
    SerialCycles = "vector.serial_cycles", Rate;
    UbToMat = "vector.to_mat_gb_per_s", Rate;
    CubeLoad = "cube.load_gb_per_s", Rate;
    CubeStore = "cube.store_gb_per_s", Rate;
    ToLeft = "cube.to_left_gb_per_s", Rate;
    ToRight = "cube.to_right_gb_per_s", Rate;
    ToMat = "cube.to_mat_gb_per_s", Rate;
    ToBias = "cube.to_bias_gb_per_s", Rate;
    AccToUb = "cube.to_ub_gb_per_s", Rate;
    CubeStart = "cube.start_cycles", Cost;
    BlockCycles = "cube.block_cycles", Rate;
    Fp4BlockCycles = "cube.fp4_block_cycles", Rate;
    Fp4Move = "cube.fp4_move_gb_per_s", Rate;
    Memory = "memory.gb_per_s", Rate;
    MemoryLatency = "memory.latency_us", Cost;
    Cache = "memory.cache_mib", Cost;
    CacheRate = "memory.cache_gb_per_s", Rate;
    RemoteAdd = "memory.remote_add_gb_per_s", Rate;
    LineBytes = "memory.line_bytes", Line;
    Link = "link.gb_per_s", Rate;
    LinkByMte = "link.mte_gb_per_s", Rate;
    LinkLatency = "link.latency_us", Cost;
    StagingBytes = "link.staging_bytes", Count;
    ThreadBytes = "link.thread_bytes", Count;
    TurnBytes = "link.turn_bytes", Count;
    CardsPerNode = "network.cards_per_node", Count;
    Network = "network.gb_per_s", Rate;
    NetworkLatency = "network.latency_us", Cost;
    SdmaStart = "sdma.start_us", Cost;
    Sdma = "sdma.gb_per_s", Rate;
    UrmaStart = "urma.start_us", Cost;
    Urma = "urma.gb_per_s", Rate;
    CcuStart = "ccu.start_us", Cost;
    Ccu = "ccu.gb_per_s", Rate;
}
