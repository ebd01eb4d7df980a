// `tools/fetch linters` installs the packages, outside the folders where Node looks for them.

import { createRequire } from "node:module";

const require = createRequire(new URL(".cache/linters/node/", import.meta.url));
const globals = require("globals");

export default [
  require("@eslint/js").configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  { files: ["crates/analysis/**/*.js"], languageOptions: { globals: globals.browser } },
  { files: ["**/*.mjs"], languageOptions: { globals: globals.nodeBuiltin } },
];
