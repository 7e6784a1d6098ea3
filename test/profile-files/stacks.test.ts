import { expect, test } from "vitest";
import { demangle } from "../../src/features/profile/import/demangle.ts";
import * as limit from "../../src/features/profile/import/limits.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { program } from "../support/programs.ts";
import { folded, ids, read, total } from "./support.ts";

test("folded stacks keep their names, and add up", async () => {
  const lines = [
    "# a comment",
    'main;run (app.py:12);<b>&"x" 3',
    'main;run (app.py:12);<b>&"x"\t4  ',
    "main;<[u8; 32] as T>::f;g 1",
    "main;never 0",
    "main;no count",
    "main;less -4",
    "main;part 0.25",
  ];
  const imported = await read(lines.join("\n"));
  expect(folded(imported.profile, "weight")).toEqual({
    'main;run (app.py:12);<b>&"x"': 7,
    "main;<[u8; 32] as T>::f;g": 1,
    "main;part": 0.25,
  });
  expect(imported.profile.stacks[1].frames).toHaveLength(3);
  expect(imported.warnings[0].message).toMatch(/^Skipped 2 malformed lines/);
});

test("the marks of folding tools give libraries", async () => {
  const { profile } = await read("[unknown];[libgomp.so.1];libc.so`read;vfs_read_[k];jit_[j] 1\n");
  expect(profile.frames.map(Object.values)).toEqual([
    ["[unknown]", null, false],
    ["[libgomp.so.1]", "libgomp.so.1", false],
    ["read", "libc.so", true],
    ["vfs_read", "[kernel]", true],
    ["jit", null, true],
  ]);
});

test("dtrace gives stacks, and says when the last has no count", async () => {
  const frames = (...names) => names.map((name) => `${" ".repeat(14)}${name}\n`).join("");
  const text = [
    "dtrace: description 'profile-997 ' matched 1 probe\n",
    `  worker\n${frames("mach_kernel`copyin+0x1", "app`void a::f<int>(char) const+0x2f", "app`main", "7")}`,
    frames("libblas.dylib`0x7ff0", "0x1", "2"),
    frames("app`main"),
  ];
  const imported = await read(text.join("\n"));
  expect(folded(imported.profile)).toEqual({
    "main;a::f<int>;copyin": 7,
    "[unknown];[libblas.dylib]": 2,
  });
  expect([imported.profile.threads, ids(imported)]).toEqual([
    ["worker", "all"],
    ["file-cut-short"],
  ]);
});

test("in a tree from macOS, a function keeps what its children do not take", async () => {
  const text = `Analysis of sampling app (pid 1) every 1 millisecond
Call graph:
    10 Thread_7   DispatchQueue_1: com.apple.main-thread  (serial)
    + 10 main  (in my app (1)) + 41  [0x10384b549]
    +   6 a::f(int, char const*)  (in libggml.dylib) + 3,8,...  [0x1,0x2,...]  a.cpp:9
    +   ! 2 ???  (in libBLAS.dylib)  load address 0x18 + 0x2  [0x3]
    +   3 ???  [0x4]
    10 Thread_8: worker
      10 __psynch_cvwait  (in libsystem_kernel.dylib) + 8  [0x5]

Total number in stack (recursive counted multiple, when >=5):
        6       a::f(int, char const*)  (in libggml.dylib) + 3  [0x1]
`;
  const { profile, warnings } = await read(text);
  expect(folded(profile)).toEqual({
    main: 1,
    "main;a::f": 4,
    "main;a::f;[libBLAS.dylib]": 2,
    "main;[unknown]": 3,
    __psynch_cvwait: 10,
  });
  expect(profile.frames[0].library).toBe("my app (1)");
  expect([profile.threads, warnings]).toEqual([["com.apple.main-thread 7", "worker 8"], []]);
});

const NAMES = {
  _ZN1n4spinIdEET_S1_i: "n::spin<double>",
  "__ZN3foo3barEv.isra.0": "foo::bar",
  _ZN1AclEi: "A::operator()",
  "_Znwm@plt": "operator new@plt",
  "_ZN4core3ptr13drop_in_place17h1234567890abcdefE.llvm.123": "core::ptr::drop_in_place",
  _RNvCs15kBYyAo9fc_7mycrate7example: "mycrate::example",
  "_$LT$a..B$u20$as$u20$c..D$GT$::f::_$u7b$$u7b$closure$u7d$$u7d$::h7cd9ec399e9db3f7":
    "<a::B as c::D>::f::{{closure}}",
  "a::f [clone .constprop.0]": "a::f",
  "gemv.constprop.3.isra.1": "gemv",
  "compute._omp_fn.0": "compute._omp_fn.0",
  readdir$INODE64: "readdir$INODE64",
  _Zero: "_Zero",
};

test.for(["c++filt", "llvm-cxxfilt"])("%s gives the names of the source", async (tool, context) => {
  const path = program(context, tool);
  // As on a Mac, where c++filt is LLVM's, and refuses GNU's flags.
  const spawn = ({ argv }) =>
    localTarget.spawn({
      argv: tool !== "c++filt" && argv.includes("-p") ? ["false"] : [path, ...argv.slice(1)],
    });
  expect(await demangle({ spawn }, Object.keys(NAMES))).toEqual(Object.values(NAMES));
});

test("copies of a function are one function, and a name that stays mangled is reported", async () => {
  const imported = await read("a;f.isra.0 1\na;f.constprop.1 2\na;f 4\n_ZN9brokenE 1\n");
  expect(folded(imported.profile)).toEqual({ "a;f": 7, _ZN9brokenE: 1 });
  expect([imported.profile.stacks.length, ids(imported)]).toEqual([2, ["names-mangled"]]);
});

test("a line that is too long is skipped, and a name that is too long is cut", async () => {
  const long = "x".repeat(limit.MAX_LINE_BYTES);
  const imported = await read(`a;b 1\na;${long} 2\na;${long.slice(0, 9000)} 4\n`);
  expect(total(imported.profile.stacks)).toBe(5);
  expect(imported.profile.frames.at(-1).name).toHaveLength(limit.MAX_NAME_CHARS);
  expect(ids(imported)).toEqual(["malformed-lines"]);
});

test("a stack that is too deep keeps both of its ends", async () => {
  const imported = await read(`main;${"again;".repeat(100_000)}leaf 3\n`);
  const [[stack, samples]] = Object.entries(folded(imported.profile));
  expect(stack).toMatch(/^main;(again;)+\[frames left out\];(again;)+leaf$/);
  expect(imported.profile.stacks[0].frames.length).toBeLessThanOrEqual(limit.MAX_DEPTH);
  expect([samples, ids(imported)]).toEqual([3, ["stacks-too-deep"]]);
});

test("past the limit on stacks, totals and innermost frames are still right", async () => {
  const count = limit.MAX_STACKS + 1000;
  const lines = Array.from(
    { length: count },
    (_, n) => `a${n % 1000};b${Math.floor(n / 1000)};c${n % 2} 1\n`,
  );
  const imported = await read(lines.join(""));
  const { stacks, frames } = imported.profile;
  const inFirst = stacks.filter((stack) => frames[stack.frames.at(-1)].name === "c0");
  expect([total(stacks), total(inFirst)]).toEqual([count, count / 2]);
  expect(stacks).toHaveLength(limit.MAX_STACKS + 2);
  expect(imported.warnings[0].message).toMatch(/ 1000 samples are under \[other stacks\]/);
});

test("past the limit on functions, the total is still right", async () => {
  const count = limit.MAX_FUNCTIONS + 10;
  const imported = await read(Array.from({ length: count }, (_, n) => `f${n} 1\n`).join(""));
  expect(total(imported.profile.stacks)).toBe(count);
  expect(ids(imported)).toContain("too-many-functions");
});
