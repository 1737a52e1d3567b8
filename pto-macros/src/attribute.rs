//! The arguments of the attributes.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::parse::Parser;
use syn::{Error, Expr, Ident, Path, Result};

/// The only chip with SIMT.
const SIMT_CHIP: &str = "Ascend950";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Attribute {
    SimtVf,
    Vector,
    Cube,
    Mixed,
    Device,
}

#[derive(Clone)]
pub(crate) struct Options {
    /// The name of a mode in `pto_ir::lang::requirement`.
    pub(crate) mode: Ident,
    /// The name of a chip in the same module.
    pub(crate) chip: Ident,
    pub(crate) launch_bounds: Option<Expr>,
    /// Whether the item stays ordinary Rust too.
    pub(crate) is_for_host: bool,
}

impl Options {
    pub(crate) fn parse(attribute: Attribute, arguments: TokenStream) -> Result<Self> {
        let mut mode = match attribute {
            Attribute::SimtVf => Some("Simt"),
            Attribute::Vector => Some("Vector"),
            Attribute::Cube => Some("Cube"),
            Attribute::Mixed => Some("Mixed"),
            Attribute::Device => None,
        };
        let (mut chip, mut launch_bounds, mut host) = (None, None, None);
        let parser = syn::meta::parser(|meta| {
            let name = meta.path.get_ident().map(Ident::to_string).unwrap_or_default();
            let is_repeated = match (name.as_str(), attribute) {
                ("target", _) => {
                    let path: Path = meta.value()?.parse()?;
                    std::mem::replace(
                        &mut chip,
                        path.segments.last().map(|last| last.ident.clone()),
                    )
                    .is_some()
                }
                ("launch_bounds", Attribute::SimtVf) => {
                    launch_bounds.replace(meta.value()?.parse()?).is_some()
                }
                ("host", Attribute::Device) => host.replace(meta.path.clone()).is_some(),
                ("simt", Attribute::Device) => mode.replace("Simt").is_some(),
                ("vector", Attribute::Device) => mode.replace("Vector").is_some(),
                ("cube", Attribute::Device) => mode.replace("Cube").is_some(),
                (_, Attribute::SimtVf) => {
                    return Err(meta.error("expected `launch_bounds = N` or `target = CHIP`"));
                }
                (_, Attribute::Vector | Attribute::Cube | Attribute::Mixed) => {
                    return Err(meta.error("expected `target = CHIP`"));
                }
                (_, Attribute::Device) => {
                    return Err(
                        meta.error("expected `host`, `simt`, `vector`, `cube` or `target = CHIP`")
                    );
                }
            };
            if is_repeated {
                Err(meta.error("this repeats or contradicts an earlier argument"))
            } else {
                Ok(())
            }
        });
        parser.parse2(arguments)?;

        if let Some(host) = host.as_ref().filter(|_| mode.is_some() || chip.is_some()) {
            let message = "what the host runs too cannot use the operations of a mode or a chip";
            return Err(Error::new_spanned(host, message));
        }
        let is_simt = mode == Some("Simt");
        if let Some(chip) = chip.as_ref().filter(|chip| is_simt && *chip != SIMT_CHIP) {
            let message = format!("SIMT code needs an `{SIMT_CHIP}`, and cannot target `{chip}`");
            return Err(Error::new(chip.span(), message));
        }
        let named = |name| Ident::new(name, Span::call_site());
        let chip = chip.unwrap_or_else(|| named(if is_simt { SIMT_CHIP } else { "AnyChip" }));
        Ok(Self {
            mode: named(mode.unwrap_or("AnyMode")),
            chip,
            launch_bounds,
            is_for_host: host.is_some(),
        })
    }

    /// `Mode, Chip`, as the arguments of a type.
    pub(crate) fn requirement(&self) -> TokenStream {
        let Self { mode, chip, .. } = self;
        quote!(::pto_runtime::staging::requirement::#mode, ::pto_runtime::staging::requirement::#chip)
    }

    pub(crate) fn needs_nothing(&self) -> bool {
        self.mode == "AnyMode" && self.chip == "AnyChip"
    }
}
