// Compares the package that is installed here with the release's. Its arguments are a project that
// has the release installed, and a node_modules folder that has TypeScript.

import assert from "node:assert/strict";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import * as current from "dedup-oracle";

const [releasedProject, modules] = process.argv.slice(2);
const ts = createRequire(`${modules}/`)("typescript");

const copy = "node_modules/release";
cpSync(`${releasedProject}/node_modules/dedup-oracle`, copy, { recursive: true });
const release = await import(`${releasedProject}/node_modules/dedup-oracle/dist/index.js`);
const faults = Object.keys(release)
  .filter((name) => typeof current[name] !== typeof release[name])
  .map((name) => `${name} is not exported at run time`);

// Under one name and version, TypeScript would take the two packages for the same.
const edit = (path, from, to) => writeFileSync(path, readFileSync(path, "utf8").replace(from, to));
edit(`${copy}/package.json`, '"dedup-oracle"', '"release"');
// No other class can stand in for one that has private fields.
edit(`${copy}/dist/client.d.ts`, "#private;", "");

writeFileSync(
  "names.ts",
  `import * as release from "release";
  import * as current from "dedup-oracle";
  export const values: typeof release = current;

  // A method that accepts less is still assignable, unlike a function.
  type Functions<T> = {
    [K in keyof T]: T[K] extends (...all: infer A) => infer R ? (...all: A) => R : T[K];
  };
  export const client: Functions<release.Client> = new current.Client();`,
);
const program = ts.createProgram(["names.ts"], {
  strict: true,
  module: ts.ModuleKind.NodeNext,
  target: ts.ScriptTarget.ES2022,
});
for (const { messageText } of ts.getPreEmitDiagnostics(program)) {
  faults.push(ts.flattenDiagnosticMessageText(messageText, "\n"));
}

// Assignability misses a lost type, optional field or member of a union.
const checker = program.getTypeChecker();
function namesIn({ moduleSpecifier }) {
  return checker.getExportsOfModule(checker.getSymbolAtLocation(moduleSpecifier)).flatMap((it) => {
    const type = checker.getDeclaredTypeOfSymbol(it);
    const members = (type.isUnion() ? type.types : [type]).flatMap((part) =>
      part.isStringLiteral() ? [part.value] : part.getProperties().map(({ name }) => name),
    );
    // The names of symbols and private fields hold serial numbers.
    const plain = members.filter((name) => !/^(__|#)/.test(name));
    return [it.name, ...plain.map((name) => `${it.name}.${name}`)];
  });
}
const [released, kept] = program.getSourceFile("names.ts").statements.slice(0, 2).map(namesIn);
assert.notDeepEqual(released, []);
faults.push(...released.filter((name) => !kept.includes(name)).map((name) => `${name} is gone`));

console.log(faults.join("\n"));
process.exitCode = faults.length > 0 ? 1 : 0;
