import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";

// `check` copies the pages' scripts to scripts/. Tests hold functions that run in the browser too.
export default defineConfig(
  js.configs.recommended,
  { languageOptions: { globals: globals.browser }, rules: { eqeqeq: "error", "prefer-const": "error" } },
  { files: ["*.mjs"], languageOptions: { globals: globals.node } },
  {
    files: ["scripts/*.js"],
    rules: {
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "Text must stay text.",
        })),
      ],
    },
  },
);
