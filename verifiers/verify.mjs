#!/usr/bin/env node
// Verifies one Counterfoil proof, as docs/proof-format.md specifies. Exits 0 if it is valid, and 1 if not.
//
//     FOIL_NOTARY_SECRET=... node verify.mjs < reply.json

import { createHash, createHmac, createPublicKey, timingSafeEqual, verify as verifyEd25519 } from "node:crypto";
import { readFileSync, realpathSync } from "node:fs";
import { fileURLToPath } from "node:url";

/** @typedef {{ text: string, members?: Map<string, Value> }} Value A value's canonical text, and its members. */

/**
 * Works on tokens, because JSON.parse rounds long integers and hides duplicate keys.
 * @param {string[]} tokens The tokens of valid JSON, last first.
 * @returns {Value}
 */
function canonical(tokens) {
  const token = tokens.pop() ?? "";
  if (token === "[") {
    const items = [];
    while (tokens.at(-1) !== "]") items.push(canonical(tokens).text);
    tokens.pop();
    return { text: `[${items.join(",")}]` };
  }
  if (token === "{") {
    /** @type {Map<string, Value>} */
    const members = new Map();
    while (tokens.at(-1) !== "}") {
      const key = JSON.parse(canonical(tokens).text);
      if (members.has(key)) throw new Error("an object has the same key twice");
      members.set(key, canonical(tokens));
    }
    tokens.pop();
    const pairs = [...members.keys()].sort().map((key) => `${JSON.stringify(key)}:${members.get(key)?.text}`);
    return { text: `{${pairs.join(",")}}`, members };
  }
  if (/^-?[1-9]\d*$/.test(token)) return { text: token };
  const value = JSON.parse(token);
  if (Math.abs(value) === Infinity && typeof value === "number") throw new Error("a number is too large");
  if (typeof value === "string" && /\p{Surrogate}/u.test(value)) throw new Error("a lone surrogate");
  return { text: JSON.stringify(value) };
}

/** @param {string} key @param {Buffer} message @param {Buffer} mac @returns {boolean} */
function accepts(key, message, mac) {
  const hex = /^ed25519-public:([0-9a-fA-F]{64})$/.exec(key)?.[1];
  if (hex) {
    const der = Buffer.from(`302a300506032b6570032100${hex}`, "hex");
    return verifyEd25519(null, message, createPublicKey({ key: der, format: "der", type: "spki" }), mac);
  }
  if (/ed25519-public|^ed25519:/i.test(key) || Buffer.byteLength(key) < 32 || mac.length !== 32) return false;
  return timingSafeEqual(createHmac("sha256", key).update(message).digest(), mac);
}

/**
 * Returns what the proof vouches for, or throws.
 * @param {string} text @param {string[]} keys @returns {Record<string, string>}
 */
export function verify(text, keys) {
  const reply = JSON.parse(text);
  const { timestamp, signature } = "signature" in reply ? reply : reply.proof;
  const tokens = text.match(/"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\]]|[^\s,:{}[\]]+/g) ?? [];
  let data = canonical(tokens.reverse()).members?.get("data")?.text;
  const [version, claims, encoded, ...extra] = signature.split(".");
  const mac = Buffer.from(encoded, "base64url");
  if (typeof timestamp !== "string" || extra.length || mac.toString("base64url") !== encoded) {
    throw new Error("malformed proof");
  }
  const [key, nonce, kind, method, path, ...trial] = Buffer.from(claims, "base64url").toString().split(" ");
  if (kind === "bytes" && typeof reply.data === "string") {
    data = `{"sha256":"${createHash("sha256").update(reply.data).digest("hex")}"}`;
  }
  const message = Buffer.from(`${version}.${claims}\n${timestamp}\n${data}`);
  if (!keys.some((one) => accepts(one, message, mac))) throw new Error("the signature does not match");
  return { key, nonce, method, path, trial: trial.join(" "), timestamp };
}

if (process.argv[1] && realpathSync(process.argv[1]) === fileURLToPath(import.meta.url)) {
  const lines = (process.env.FOIL_NOTARY_SECRET ?? "").split("\n").map((line) => line.trim());
  const keys = lines.filter((line) => !line.startsWith("# "));
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(0));
    console.log(JSON.stringify({ valid: true, ...verify(text, keys) }));
  } catch (error) {
    console.log(JSON.stringify({ valid: false, reason: String(error) }));
    process.exitCode = 1;
  }
}
