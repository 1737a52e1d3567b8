use pto_runtime::prelude::*;

#[simt_vf]
fn kernel(data: Sym<u32>) {
    data[0] = 1;
}

fn main() -> Result<()> {
    World::new(1).run(|pe| {
        kernel::launch(pe, (1, 1), &pe.alloc::<u32>(1)?)?;
        kernel::launch(pe, (1, 1), &pe.symmetric::<f32>(1)?)?;
        kernel::launch(pe, 1, &pe.symmetric::<u32>(1)?)
    })?;
    Ok(())
}
