// Reads a JSON array of texts, and prints the number of o200k_base tokens in each.
import { json } from "node:stream/consumers";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";

console.log(JSON.stringify((await json(process.stdin)).map((text) => countTokens(text))));
