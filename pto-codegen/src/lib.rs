//! Native code for verified PTO IR, through Cranelift
