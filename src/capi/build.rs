//! Builds LuaJIT, TH and luaT. On Unix, the library that links them exports all their functions, for C modules.

#[cfg(any(feature = "capi", feature = "luajit"))]
use std::path::PathBuf;

const SOURCES: &str = "src/capi/c";

#[cfg(any(feature = "capi", feature = "luajit"))]
fn out_dir() -> PathBuf {
    std::env::var_os("OUT_DIR").expect("cargo sets it").into()
}

#[cfg(any(feature = "capi", feature = "luajit"))]
fn is_unix() -> bool {
    std::env::var_os("CARGO_CFG_UNIX").is_some()
}

#[cfg(feature = "luajit")]
fn link_and_export(library: &str) {
    println!("cargo:rustc-link-lib=static:+whole-archive,+export-symbols={library}");
}

/// LuaJIT's `lj_str.c` with ids from `string_id.h`. Linked first and whole, it takes the place of the original.
#[cfg(feature = "luajit")]
fn build_strings() {
    const ANCHOR: &str = "  s->reserved = 0;";
    let (sources, patched) = (out_dir().join("luajit-build/src"), out_dir().join("strings.c"));
    let original = std::fs::read_to_string(sources.join("lj_str.c")).expect("LuaJIT has been built");
    let (before, after) = original.split_once(ANCHOR).expect("lj_str_alloc sets this field");
    let text = format!("#include \"string_id.h\"\n{before}  s->sid = string_id(str, len);\n{ANCHOR}{after}");
    std::fs::write(&patched, text).expect("OUT_DIR is writable");
    let mut build = cc::Build::new();
    build.define("LUAJIT_ENABLE_LUA52COMPAT", None).include(sources).include(SOURCES).opt_level(3).warnings(false);
    build.file(patched).link_lib_modifier("+whole-archive").compile("luajit_strings");
}

#[cfg(feature = "luajit")]
fn build_luajit() {
    println!("cargo:rustc-env=LUAJIT_HEADERS={}", out_dir().join("include").display());
    let build = || luajit_src::Build::new().lua52compat(true).build();
    if !is_unix() {
        let luajit = build();
        build_strings();
        return luajit.print_cargo_metadata();
    }
    // It always starts from nothing, which an edit of our own C does not call for. Another version gets another OUT_DIR.
    let (whole, rest) = (out_dir().join("lib/libluajit.a"), out_dir().join("libluajit_rest.a"));
    if !whole.exists() {
        build();
    }
    build_strings();
    // All of the archive is linked, so the original has to go.
    std::fs::copy(whole, &rest).expect("OUT_DIR is writable");
    let removed = cc::Build::new().get_archiver().arg("ds").arg(rest).arg("lj_str.o").status();
    assert!(removed.is_ok_and(|status| status.success()), "the archiver could not remove lj_str.o");
    link_and_export("luajit_rest");
}

#[cfg(feature = "capi")]
fn build_c() {
    const HEADERS: &str = "python/torch7rs/include";
    println!("cargo:rerun-if-changed={HEADERS}");
    println!("cargo:rustc-link-search=native={}", out_dir().display());
    let compiler = |files: &[&str]| {
        let mut build = cc::Build::new();
        build.cargo_metadata(false).std("gnu11").flag("-fexceptions");
        build.includes([SOURCES, HEADERS]).include(format!("{HEADERS}/TH"));
        build.files(files.iter().map(|file| format!("{SOURCES}/{file}")));
        build
    };
    // These thousands of functions only pass their arguments on.
    let covers = compiler(&["tensors.c"]).opt_level(1).debug(false).compile_intermediates();
    compiler(&["general.c", "blas.c"]).objects(covers).compile("th");
    #[cfg(feature = "lua")]
    {
        compiler(&["luaT.c", "luajit.c"]).include(out_dir().join("luajit-build/src")).compile("luat");
        link_and_export("th");
        link_and_export("luat");
    }
}

fn main() {
    println!("cargo:rerun-if-changed=src/capi/build.rs\ncargo:rerun-if-changed={SOURCES}");
    #[cfg(feature = "luajit")]
    build_luajit();
    #[cfg(feature = "capi")]
    if is_unix() {
        build_c();
    }
    // Our calls to what we export stay direct, and never reach another Lua in the process.
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo:rustc-link-arg=-Wl,-Bsymbolic-functions");
    }
}
