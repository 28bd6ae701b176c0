//! Recognises common file extensions, which tell a file name such as `main.rs` from a symbol such
//! as `Config.load`.

/// The extensions of source code. Not all of these languages have a parser.
const CODE_EXTENSIONS: &[&str] = &[
    "asm", "astro", "bash", "bat", "c", "cc", "cjs", "clj", "cmake", "cpp", "cs", "cts", "cxx",
    "dart", "elm", "erl", "ex", "exs", "fish", "fs", "go", "gradle", "groovy", "h", "hh", "hpp",
    "hs", "java", "jl", "js", "jsx", "kt", "kts", "lua", "m", "mjs", "mk", "ml", "mm", "mts",
    "nim", "nix", "php", "pl", "proto", "ps1", "py", "pyi", "pyx", "r", "rb", "rs", "scala", "sh",
    "sol", "sql", "svelte", "swift", "tf", "ts", "tsx", "vue", "zig", "zsh",
];

/// The extensions of other common files.
#[rustfmt::skip]
const OTHER_EXTENSIONS: &[&str] = &[
    "bak", "bin", "bmp", "cfg", "conf", "css", "csv", "db", "diff", "dll", "doc", "docx", "env",
    "exe", "gif", "gz", "htm", "html", "ico", "ini", "ipynb", "jar", "jpeg", "jpg", "json", "json5",
    "jsonc", "jsonl", "less", "lock", "log", "markdown", "md", "mdx", "mod", "mp3", "mp4", "ndjson",
    "o", "orig", "patch", "pdf", "pem", "png", "properties", "pyc", "rst", "sass", "scss", "so",
    "sqlite", "svg", "tar", "tex", "tgz", "tmp", "toml", "tsv", "ttf", "txt", "wasm", "webp",
    "woff", "woff2", "xls", "xlsx", "xml", "yaml", "yml", "zip",
];

/// Whether `name` ends in the extension of any common kind of file.
pub fn has_usual_extension(name: &str) -> bool {
    has_extension_in(CODE_EXTENSIONS, name) || has_extension_in(OTHER_EXTENSIONS, name)
}

/// Whether `name` ends in the extension of a programming language.
pub fn has_code_extension(name: &str) -> bool {
    has_extension_in(CODE_EXTENSIONS, name)
}

fn has_extension_in(list: &[&str], name: &str) -> bool {
    let Some((_, extension)) = name.rsplit_once('.') else {
        return false;
    };
    // `A.TXT` is a file, but `Type.Log` is a method in Go. So an extension counts in lower case or
    // in all capitals, and a single capital letter does not count.
    let is_in_capitals = extension.len() > 1 && !extension.contains(char::is_lowercase);
    list.iter().any(|&known| {
        extension == known || (is_in_capitals && extension.eq_ignore_ascii_case(known))
    })
}
