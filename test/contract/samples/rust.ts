import type { RunnerSample, SyntaxSample } from "./sample.ts";

export const runners: Record<string, RunnerSample> = {
  cargo: {
    needs: "cargo --version",
    files: {
      "Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2024"\n',
      "src/lib.rs": "pub fn add(a: i32, b: i32) -> i32 { a - b }\n",
    },
    target: "src/lib.rs",
    path: (name) => `tests/${name}.rs`,
    source: (name, a, b) => `#[test]\nfn ${name}() { assert_eq!(app::add(${a}, ${b}), ${a + b}); }\n`,
  },
};

export const syntax: SyntaxSample = {
  source: {
    path: "src/lib.rs",
    text: `use std::fmt;\n// fn fake() { 中 }\npub const fn price() -> u8 { 1 }\npub fn sum(bytes: [u8; 4]) -> u8 { bytes[0] }\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn inner() { assert!(true); }\n}\n`,
    definitions: ["price", "sum"],
    imports: ["std::fmt"],
  },
  hollow: { mark: 'panic!("hollow")', count: 2 },
  test: {
    path: "tests/shop.rs",
    text: "fn helper() {}\n#[tokio::test]\nasync fn total() { assert!(true); }\n#[test]\n#[should_panic]\nfn price() {}\n",
    tests: ["total", "price"],
  },
};
