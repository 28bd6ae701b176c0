import { fileURLToPath } from "node:url";

/** The executable under test. */
export const binary = process.env.SUPERNOVA ?? fileURLToPath(new URL("../target/debug/supernova", import.meta.url));
