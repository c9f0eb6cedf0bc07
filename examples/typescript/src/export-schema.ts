// Print the schema for driftwatch.
import { jsonSchema } from "./ticket.js";

console.log(JSON.stringify(jsonSchema, null, 2));
