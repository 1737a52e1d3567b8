use pto_runtime::prelude::*;

const LEN: usize = 64;

/// Sends a message to the next PE, and waits for the one from the PE before.
#[vector]
fn pass_on(inbox: Sym<u32>, message: Gm<u32>, ready: Sym<u32>) {
    let next = (my_pe() + 1) % n_pes();
    put_nbi(inbox, message, message.len(), next);
    fence(); // Take this out, and the test reports a race.
    signal_op(ready, 1, Update::Set, next);
    wait_until(ready, Cmp::Eq, 1);
}

fn program(pe: &Pe) -> Result<u32> {
    let (inbox, ready) = (pe.symmetric(LEN)?, pe.symmetric_zeroed(1)?);
    let message = pe.alloc(LEN)?;
    message.write(&[pe.id(); LEN])?;
    pass_on::launch(pe, 1, &inbox, &message, &ready)?;
    Ok(inbox.read()?[0])
}

fn main() -> Result<()> {
    println!("received: {:?}", World::new(4).run(program)?);
    Ok(())
}

#[test]
fn it_has_no_race() -> Result<()> {
    let world = World::new(4).mode(Mode::Check).schedules(20).deny_warnings(true);
    assert_eq!(world.run(program)?, [3, 0, 1, 2]);
    Ok(())
}
