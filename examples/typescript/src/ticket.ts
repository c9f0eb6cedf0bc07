// What is extracted from a support message.
import { z } from "zod";

export const SCHEMA = "ticket";
export const SCHEMA_VERSION = 1;
export const PROMPT_VERSION = 1;
// Some servers enforce the schema without showing it to the model, so the prompt explains the keys.
export const PROMPT = `File the support message as JSON. "category" is billing, shipping, login or other.
"order_id" is null if the message has none. "evidence" repeats the sentence that states the problem, word for word.`;
export const MAX_OUTPUT_TOKENS = 200;

export const Ticket = z.strictObject({
  category: z.enum(["billing", "shipping", "login", "other"]),
  order_id: z
    .string()
    .regex(/^[A-Z]-[0-9]{4}$/)
    .nullable(),
  evidence: z.string(),
});
export type Ticket = z.infer<typeof Ticket>;

// The model writes Zod's input: what there is before defaults and transforms.
export const jsonSchema = z.toJSONSchema(Ticket, { io: "input" });
