// Extract a ticket from each line of standard input, and report it to driftwatch.
import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";
import { Kafka, Partitioners } from "kafkajs";
import OpenAI from "openai";
import { ZodError } from "zod";
import { jsonSchema, MAX_OUTPUT_TOKENS, PROMPT, PROMPT_VERSION, SCHEMA, SCHEMA_VERSION, Ticket } from "./ticket.js";

const { MODEL = "", KAFKA_BROKERS = "localhost:9092", KAFKA_TOPIC = "extraction-results" } = process.env;
if (!MODEL) throw new Error("set MODEL to the name of a model");

const client = new OpenAI();
const kafka = new Kafka({ brokers: KAFKA_BROKERS.split(",") });
const producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner });
const sending = new Set<Promise<unknown>>();

// A monitor must not stop the pipeline, so nothing waits for Kafka.
function publish(event: object): void {
  const sent = producer
    .connect()
    .then(() => producer.send({ topic: KAFKA_TOPIC, messages: [{ value: JSON.stringify(event) }] }))
    .catch((error) => console.warn(`event not published: ${error}`))
    .finally(() => sending.delete(sent));
  sending.add(sent);
}

async function extract(text: string): Promise<Ticket | null> {
  const event: Record<string, unknown> = {
    id: randomUUID(),
    schema: SCHEMA,
    schema_version: SCHEMA_VERSION,
    prompt_version: PROMPT_VERSION,
    max_output_tokens: MAX_OUTPUT_TOKENS,
    source_text: text,
  };
  const started = performance.now();
  let ticket: Ticket | null = null;
  try {
    const response = await client.chat.completions.create({
      model: MODEL,
      messages: [
        { role: "system", content: PROMPT },
        { role: "user", content: text },
      ],
      max_completion_tokens: MAX_OUTPUT_TOKENS,
      response_format: { type: "json_schema", json_schema: { name: SCHEMA, strict: true, schema: jsonSchema } },
    });
    event.response = response;
    ticket = Ticket.parse(JSON.parse(response.choices?.[0]?.message.content ?? ""));
    event.valid = true;
  } catch (error) {
    if (error instanceof OpenAI.APIError) Object.assign(event, { model: MODEL, error: error.message });
    else if (error instanceof ZodError) Object.assign(event, { valid: false, errors: error.issues });
    else if (error instanceof SyntaxError) event.valid = false;
    else throw error;
  }
  event.latency_ms = Math.round(performance.now() - started);
  publish(event);
  return ticket;
}

for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await extract(line.trim())));
}
await Promise.all(sending);
await producer.disconnect();
