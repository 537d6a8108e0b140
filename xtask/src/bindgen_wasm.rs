//! Writes `core.js` and `core_bg.wasm` for a wasm file. `wasm-pack` would download a binary to do it.

use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, input, output] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: bindgen-wasm <input.wasm> <output folder>".into());
    };
    let mut bindgen = Bindgen::new();
    bindgen.input_path(input).out_name("core").web(true)?.typescript(true).omit_default_module_path(true);
    Ok(bindgen.generate(output)?)
}
