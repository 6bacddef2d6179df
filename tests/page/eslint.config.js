// The page's modules are joined into one, where a missing or needless import would go unnoticed.

import globals from "globals";

export default [{ languageOptions: { globals: globals.browser }, rules: { "no-undef": "error", "no-unused-vars": "error" } }];
