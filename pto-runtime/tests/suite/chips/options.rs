//! `deny_warnings` and `allow`.

use super::*;

/// Draws `engine-fallback` when it is compiled, `unwaited-event` when it ends, and in check mode
/// `chip-rule`. With a `fault` it also reads out of bounds.
#[vector]
fn careless(data: Sym<f32>, fault: usize) {
    tload(tile!(f32, 1, 5), data.slice(fault, 5));
    let session = async_session(tile!(u8, 1, 256), Engine::Sdma);
    let _event = tput_async(data.on(0).slice(8, 8), data.slice(0, 8), session);
}

fn run(world: &World, fault: usize) -> Result<Vec<&'static str>> {
    world.run(|pe| careless::launch(pe, 1, &pe.symmetric_zeroed(16)?, fault))?;
    Ok(world.warnings().iter().map(|warning| warning.code()).collect())
}

fn world() -> World {
    checked(Target::Ascend950)
}

#[test]
fn allowing_drops_only_the_named_codes() {
    assert_eq!(run(&world(), 0).unwrap(), ["engine-fallback", "chip-rule", "unwaited-event"]);
    let world = world().allow("chip-rule");
    assert_eq!(run(&world, 0).unwrap(), ["engine-fallback", "unwaited-event"]);
    assert_eq!(run(&world.allow("engine-fallback"), 0).unwrap(), ["unwaited-event"]);
}

#[test]
fn denied_warnings_are_errors_with_their_own_codes() {
    for mode in [Mode::Run, Mode::Check, Mode::Time] {
        let world = world().mode(mode).deny_warnings(true);
        let error = run(&world, 0).unwrap_err();
        assert_eq!((error.code(), error.exit_code()), ("engine-fallback", 1));
        assert_eq!(error.location().unwrap().0, file!());
        let text = error.to_string();
        assert!(text.contains("error[unwaited-event]") && !text.contains("warning["), "{text}");
        assert_eq!(text.contains("error[chip-rule]"), mode == Mode::Check);
        assert!(world.warnings().is_empty() && world.coverage().is_none());
        assert!(world.prediction().is_none());
        let allowed = world.allow("engine-fallback").allow("unwaited-event").allow("chip-rule");
        assert_eq!(run(&allowed, 0).unwrap(), [""; 0]);
    }
}

#[test]
fn a_warning_of_the_checker_is_denied_too() {
    let error =
        world().deny_warnings(true).seed(7).run(|pe| pe.alloc::<u32>(4)?.read()).unwrap_err();
    assert_eq!((error.code(), error.seed()), ("unwritten-buffer", Some(7)));
}

#[test]
fn a_fault_comes_before_denied_warnings() {
    let error = run(&world().deny_warnings(true), 99).unwrap_err();
    assert_eq!(error.code(), "out-of-bounds");
    assert!(error.to_string().contains("error[chip-rule]"), "{error}");
}

#[test]
fn only_a_warning_can_be_allowed() {
    for (code, phrase) in [("chip", ", chip-rule, "), ("data-race", "is an error"), ("", "one of")]
    {
        let error = run(&world().allow(code), 0).unwrap_err();
        assert_eq!((error.code(), error.exit_code()), ("invalid-option", 2));
        assert!(error.message().contains(phrase), "{error}");
    }
}
