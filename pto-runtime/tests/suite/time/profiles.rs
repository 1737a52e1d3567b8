//! Reading profiles, and what they decide.

use pto_runtime::Provenance;

use super::*;

const HEADER: &str = "version = 1\nchip = \"ascend910b\"\n";

#[test]
fn a_built_in_profile_is_complete_and_reads_back() {
    for &target in Target::ALL {
        let profile = Profile::builtin(target);
        assert_eq!(profile.to_string().parse::<Profile>().unwrap(), profile);
    }
}

#[test]
fn what_a_file_leaves_out_is_built_in() {
    let text = format!(
        "\u{feff}{HEADER}[link]\ngb_per_s = 1_000\nlatency_us = {{ value = 0.5, source = 'fitted' }}\n"
    );
    let profile: Profile = text.replace('\n', "\r\n").parse().unwrap();
    let found =
        ["link.gb_per_s", "link.latency_us", "memory.gb_per_s", "link"].map(|key| profile.get(key));
    assert_eq!(
        found,
        [
            Some((1000.0, Provenance::Assumed)),
            Some((0.5, Provenance::Fitted)),
            Some((1200.0, Provenance::Published)),
            None
        ]
    );
}

#[test]
fn each_fault_is_named_at_its_line() {
    let bodies = [
        "[link]\ngb_per_sec = 3",
        "[lnik]\ngb_per_s = 3",
        "gb_per_s = 3",
        "link.gb_per_s = 0",
        "link.gb_per_s = { value = -2.5 }",
        "link.gb_per_s = nan",
        "link.latency_us = -1",
        "link.gb_per_s = '28'",
        "link.gb_per_s = { value = 1, source = 'dreamt' }",
        "link.gb_per_s = { valeu = 1 }",
        "link.gb_per_s = { source = 'fitted' }",
        "network.cards_per_node = 2.5",
        "link.gb_per_s = 1\nlink.gb_per_s = 2",
        "[link",
    ];
    let headers = [
        "",
        "version = 2\nchip = 'x'",
        "version = '1'",
        "version = 1",
        "version = 1\nchip = 'h100'",
    ];
    let texts =
        bodies.map(|body| format!("{HEADER}{body}")).into_iter().chain(headers.map(String::from));
    let reports =
        Vec::from_iter(texts.map(|text| text.parse::<Profile>().unwrap_err().to_string()));
    insta::assert_snapshot!(reports.join("\n\n"));
}

#[test]
fn a_profile_selects_its_chip_and_suits_no_other() {
    let world = World::new(1).profile(HEADER.parse().unwrap());
    assert_eq!(world.run(|pe| Ok(pe.target())).unwrap(), [Target::Ascend910B]);
    assert_eq!(
        world.target(Target::Ascend950).run(|_| Ok(())).unwrap_err().code(),
        "invalid-profile"
    );
}

#[test]
fn the_choice_of_engine_follows_the_profile() {
    #[vector]
    fn fetch(copy: Gm<u8>, original: Sym<u8>) {
        get(copy, original, 64 << 10, 1 - my_pe());
    }
    let engines = |start| {
        let profile = Profile::builtin(Target::Ascend910B).with("sdma.start_us", start).unwrap();
        let prediction = predict(timed(2, &[]).profile(profile), |pe| {
            fetch::launch(pe, 1, &pe.alloc(64 << 10)?, &pe.symmetric(64 << 10)?)
        });
        Vec::from_iter(prediction.kernels[0].engines.iter().map(|engine| engine.engine))
    };
    assert_eq!([engines(2.0), engines(20.0)], [["sdma"], ["load"]]);
}
