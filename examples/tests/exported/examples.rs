//! Every SIMT example.

use crate::export::Export;

macro_rules! examples {
    ($($name:ident $options:literal)*) => {$(
        #[test]
        fn $name() {
            let [two, four] = [2, 4].map(|pes| Export::of_example(concat!(stringify!($name), $options), "cuda", pes));
            two.assert_replays(&[]);
            four.assert_replays(&[]);
            four.assert_builds(&[]);
        }
    )*};
}

examples! {
    claim_task ""
    halo " --rows 3 --cols 50 --iterations 4"
    hash_table " --keys 150"
    hello_pe ""
    ll_allreduce " --launches 3 --hidden 35"
    moe ""
    moe_fp8 " --tokens 3 --rounds 3"
    peer_exchange ""
    simt_rma ""
}
