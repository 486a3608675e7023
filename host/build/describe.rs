//! Runs a component's `describe` export in an interpreter, and returns its manifest as a Rust
//! expression. The server thus lists the built-in components without compiling them, and a manifest
//! cannot differ from the component that it is embedded with.
//!
//! The offsets are those of the canonical ABI for the records in `wit/`, which never change.

use std::borrow::Cow;

use wasmi::{Engine, Linker, Module, Store, Val};
use wasmparser::{Parser, Payload};

const TOOL_EXPORT: &str = "file-manager:tool/tool@0.1.0#describe";
const EXTRACTOR_EXPORT: &str = "file-manager:extractor/extractor@0.1.0#describe";

// The cases of the WIT enums, in order.
const RIGHTS: [&str; 7] = ["List", "Read", "Create", "Modify", "Move", "Delete", "Undo"];
const FORMAT_KINDS: [&str; 4] = ["Document", "Compressed", "Archive", "Image"];

const NEED_BYTES: usize = 12;
const FORMAT_BYTES: usize = 20;
const SIGNATURE_BYTES: usize = 12;
const STRING_BYTES: usize = 8;

pub fn describe_tool(wasm: &[u8]) -> String {
    let (memory, manifest) = call_export(wasm, TOOL_EXPORT);
    let identity = memory.format_identity(manifest);
    let input_schema = memory.format_string(manifest + 24);
    let output_schema = match memory.0[manifest + 32] {
        0 => "None".into(),
        _ => format!("Some({})", memory.format_string(manifest + 36)),
    };
    let needs = memory.format_list(manifest + 44, NEED_BYTES, |need| {
        let right = RIGHTS[usize::from(memory.0[need])];
        format!("Need {{ right: Right::{right}, paths: {} }}", memory.format_strings(need + 4))
    });
    format!(
        "Manifest {{ {identity}, input_schema: {input_schema}, output_schema: {output_schema}, \
         needs: {needs} }}"
    )
}

pub fn describe_extractor(wasm: &[u8]) -> String {
    let (memory, manifest) = call_export(wasm, EXTRACTOR_EXPORT);
    let formats = memory.format_list(manifest + 24, FORMAT_BYTES, |format| {
        let kind = FORMAT_KINDS[usize::from(memory.0[format])];
        let extensions = memory.format_strings(format + 4);
        let signatures = memory.format_list(format + 12, SIGNATURE_BYTES, |signature| {
            let offset = memory.read_u32(signature);
            let bytes = memory.read_bytes(signature + 4);
            format!("Signature {{ offset: {offset}, bytes: vec!{bytes:?} }}")
        });
        format!(
            "Format {{ kind: FormatKind::{kind}, extensions: {extensions}, \
             signatures: {signatures} }}"
        )
    });
    format!("ExtractorManifest {{ {}, formats: {formats} }}", memory.format_identity(manifest))
}

/// Returns the interfaces that the component imports.
pub fn list_imports(wasm: &[u8]) -> Vec<Cow<'_, str>> {
    let mut names = Vec::new();
    for payload in Parser::new(0).parse_all(wasm) {
        match payload.unwrap() {
            Payload::ComponentImportSection(imports) => {
                names.extend(imports.into_iter().map(|import| import.unwrap().name.full_name()));
            }
            // The imports after this are those of nested components.
            Payload::ModuleSection { .. } => break,
            _ => {}
        }
    }
    names
}

/// Returns the module that rustc produced. Those after it only connect its imports.
fn find_main_module(wasm: &[u8]) -> &[u8] {
    for payload in Parser::new(0).parse_all(wasm) {
        if let Payload::ModuleSection { unchecked_range: range, .. } = payload.unwrap() {
            return &wasm[range.start as usize..range.end as usize];
        }
    }
    panic!("the component has no core module");
}

/// Returns the memory after the call, and the address of the result.
fn call_export(wasm: &[u8], export_name: &str) -> (Memory, usize) {
    let engine = Engine::default();
    let module = Module::new(&engine, find_main_module(wasm)).unwrap();
    let mut linker = Linker::new(&engine);
    for import in module.imports() {
        let function_type = import.ty().func().expect("every import is a function").clone();
        // The seed of a hash map is all that `describe` may ask of the host.
        let is_allowed = import.name() == "insecure-seed";
        let message = format!("`describe` called {}#{}", import.module(), import.name());
        let stub = move |_: wasmi::Caller<()>, _: &[Val], _: &mut [Val]| {
            if is_allowed { Ok(()) } else { Err(wasmi::Error::new(message.clone())) }
        };
        // A module can import one function twice.
        _ = linker.func_new(import.module(), import.name(), function_type, stub);
    }
    let mut store = Store::new(&engine, ());
    let instance = linker.instantiate_and_start(&mut store, &module).unwrap();
    let export = instance.get_typed_func::<(), u32>(&store, export_name).expect(export_name);
    let address = export.call(&mut store, ()).unwrap();
    let memory = instance.get_memory(&store, "memory").unwrap();
    (Memory(memory.data(&store).to_vec()), address as usize)
}

struct Memory(Vec<u8>);

impl Memory {
    fn read_u32(&self, address: usize) -> usize {
        u32::from_le_bytes(*self.0[address..].first_chunk().unwrap()) as usize
    }

    fn read_bytes(&self, address: usize) -> &[u8] {
        &self.0[self.read_u32(address)..][..self.read_u32(address + 4)]
    }

    fn format_string(&self, address: usize) -> String {
        format!("{:?}.into()", str::from_utf8(self.read_bytes(address)).unwrap())
    }

    fn format_strings(&self, address: usize) -> String {
        self.format_list(address, STRING_BYTES, |item| self.format_string(item))
    }

    fn format_list(
        &self,
        address: usize,
        item_bytes: usize,
        format_item: impl Fn(usize) -> String,
    ) -> String {
        let start = self.read_u32(address);
        let indices = 0..self.read_u32(address + 4);
        let items: Vec<_> = indices.map(|index| format_item(start + index * item_bytes)).collect();
        format!("vec![{}]", items.join(", "))
    }

    /// Formats the three fields with which both kinds of manifest start.
    fn format_identity(&self, manifest: usize) -> String {
        let [name, version, description] =
            [0, 8, 16].map(|offset| self.format_string(manifest + offset));
        format!("name: {name}, version: {version}, description: {description}")
    }
}
