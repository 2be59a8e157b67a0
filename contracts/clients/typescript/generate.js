// Generates src/schemas.ts from the OpenAPI and AsyncAPI documents in contracts/schemas.
// With --check it writes nothing, and fails if the file is out of date.

import { readFileSync, writeFileSync } from "node:fs";
import { compile } from "json-schema-to-typescript";

const OUTPUT = new URL("src/schemas.ts", import.meta.url);

/** The schemas that the client and the console use. Those that they refer to are generated too. */
const USED = [
  "Accept",
  "BetSnapshot",
  "CashoutPending",
  "CashoutResult",
  "CashoutReversed",
  "OrderBody",
  "OrderResult",
  "QuoteOffered",
  "AttemptPage",
  "CashoutPage",
  "ControlPage",
  "Coverage",
  "DayTotals",
  "Events",
  "ExposurePage",
  "LedgerPage",
  "Matches",
  "OfferPage",
  "PaidCashouts",
  "PolicyPage",
  "Report",
  "SignedIn",
  "Sources",
  "UnconfirmedPage",
];

/** Adapts each part of a document to what the client sees, as `JSON.parse` reads it. */
function adapt(key, value) {
  // The generator would declare a named type for each field that has a title.
  if (key === "title" && typeof value === "string") return undefined;
  // The server leaves out a field that has no value. It never sends null.
  if (key === "anyOf") return value.filter(({ type }) => type !== "null");
  // A later release may send new states and statuses. Only the client sends `Accept`.
  if (value?.enum && key !== "Accept") delete value.enum;
  // The gateway removes these from an event before a customer gets it.
  if (key === "properties" && value.wallet_delta) {
    delete value.groups;
    delete value.metadata;
  }
  return value;
}

function readSchemas(name) {
  const text = readFileSync(new URL(`../../schemas/${name}`, import.meta.url), "utf8");
  return JSON.parse(text.replaceAll("#/components/schemas/", "#/definitions/"), adapt).components
    .schemas;
}

const root = {
  anyOf: USED.map((name) => ({ $ref: `#/definitions/${name}` })),
  definitions: { ...readSchemas("asyncapi.json"), ...readSchemas("openapi.json") },
};
const types = await compile(root, "Message", {
  bannerComment: "// Generated from contracts/schemas by `make generate`. Do not edit.",
  additionalProperties: false,
  ignoreMinAndMaxItems: true,
  style: { printWidth: 100, bracketSpacing: true },
});

if (!process.argv.includes("--check")) {
  writeFileSync(OUTPUT, types);
} else if (readFileSync(OUTPUT, "utf8") !== types) {
  console.error("The TypeScript message types are out of date: run `make generate`.");
  process.exit(1);
}
