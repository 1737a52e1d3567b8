//! Example kernels, one executable each
