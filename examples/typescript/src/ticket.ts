// What is extracted from a support message.
import { z } from "zod";

export const SCHEMA = "ticket";
export const SCHEMA_VERSION = 1;
export const PROMPT_VERSION = 1;
export const PROMPT =
  "File this support message. Give its order id, or null. As evidence, copy the words that state the problem.";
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
